"""Give each request its model, name that in the response, and count and time it."""

import time
from collections.abc import Collection

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from xhate_ray.serving.metrics import OTHER
from xhate_ray.serving.service import Service

SERVED = "served"
"""A request's scope holds its model under this key."""


class Watch:
    def __init__(self, app: ASGIApp, service: Service, routes: Collection[str]) -> None:
        self._app, self._service, self._routes = app, service, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 500
        scope[SERVED] = self._service.served
        names = [(f"x-{x}-digest".encode(), one.encode()) for x, one in scope[SERVED].names.items()]

        async def send_with_names(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *names]
            await send(message)

        try:
            await self._app(scope, receive, send_with_names)
        finally:
            del scope[SERVED]  # An idle connection keeps its last scope, and would keep the model.
            route = scope["path"] if scope["path"] in self._routes else OTHER
            self._service.metrics.note_request(route, status, time.perf_counter() - began)
