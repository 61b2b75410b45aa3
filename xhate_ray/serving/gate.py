"""Check a request's API key and size before anything parses it."""

import asyncio
import hmac
from collections.abc import Mapping

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from xhate_ray.serving.errors import Refusal, RefusalLog

MOST_BYTES = 1_000_000
MOST_BATCH_BYTES = 16_000_000  # HELM sends 100 texts at once, each twice and escaped.
_LARGE_BATCHES_AT_ONCE = 4  # A batch is read before its key is known, so its memory is bounded.
HEALTH, DISCOVERY, BATCH = "/health", "/$discovery/rest", "/batch"
WRONG_KEY = "The key is missing or wrong. Send it as ?key=, x-goog-api-key or a bearer token."
SECONDS_TO_SEND = 30
_TOO_SLOW = f"The request did not arrive in {SECONDS_TO_SEND} seconds."
_CUT_OFF = "The connection ended before the whole request had arrived."


class Gate:
    def __init__(self, app: ASGIApp, key: str | None, refusals: RefusalLog) -> None:
        self._app, self._key, self._refusals = app, key, refusals
        self._large: set[Request] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in (HEALTH, DISCOVERY):
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            await self._pass_on(request, send)
        finally:
            self._large.discard(request)

    async def _pass_on(self, request: Request, send: Send) -> None:
        scope, receive = request.scope, request.receive
        is_batch = scope["path"] == BATCH  # Its parts carry the key, so its route checks that.
        try:
            if not is_batch and not admits(self._key, request.query_params, request.headers):
                raise Refusal(401, WRONG_KEY)
            body = await self._body(request, MOST_BATCH_BYTES if is_batch else MOST_BYTES)
        except Refusal as refusal:
            return await self._refusals.response(refusal)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        if not is_batch:
            # Perspective reads the body as JSON whatever its content type, so that `curl -d` works.
            headers = [header for header in scope["headers"] if header[0] != b"content-type"]
            scope["headers"] = [*headers, (b"content-type", b"application/json")]
        return await self._app(scope, receive_again, send)

    async def _body(self, request: Request, most_bytes: int) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(SECONDS_TO_SEND):
                async for part in request.stream():
                    body += part
                    if len(body) > most_bytes:
                        raise too_large(most_bytes)
                    if len(body) > MOST_BYTES:
                        self._admit_large(request)
        except TimeoutError:
            raise Refusal(408, _TOO_SLOW) from None
        except ClientDisconnect:
            raise Refusal(499, _CUT_OFF) from None
        return bytes(body)

    def _admit_large(self, request: Request) -> None:
        if request not in self._large and len(self._large) >= _LARGE_BATCHES_AT_ONCE:
            raise Refusal(429, "Too many large batches are waiting. Try again soon.")
        self._large.add(request)


def too_large(most_bytes: int) -> Refusal:
    return Refusal(413, f"A request may have {most_bytes:,} bytes.")


def admits(key: str | None, query: Mapping[str, str], headers: Mapping[str, str]) -> bool:
    if key is None:
        return True
    scheme, _, token = headers.get("authorization", "").partition(" ")
    given = [query.get("key", ""), headers.get("x-goog-api-key", "")]
    if scheme.lower() == "bearer":
        given.append(token)
    return any(hmac.compare_digest(one.strip().encode(), key.encode()) for one in given)
