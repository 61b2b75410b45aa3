"""The server's routes."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from importlib import metadata
from typing import Any, TypeVar

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException

from xhate_ray.predicting.answers import Answer
from xhate_ray.serving import discovery, multipart
from xhate_ray.serving.errors import Refusal
from xhate_ray.serving.fields import Selection
from xhate_ray.serving.gate import BATCH, DISCOVERY, HEALTH, WRONG_KEY, Gate, admits
from xhate_ray.serving.messages import Message, malformed
from xhate_ray.serving.models import ModelSource, Served
from xhate_ray.serving.perspective import ANALYZE, SUGGEST, Analysis, Suggestion
from xhate_ray.serving.service import Service
from xhate_ray.serving.swapping import swap_on_signal
from xhate_ray.serving.watch import SERVED, Watch

MOST_TEXTS, MOST_CHARACTERS = 256, 100_000
_PREDICT, _METRICS = "/predict", "/metrics"
_ROUTES = {_PREDICT, _METRICS, ANALYZE, SUGGEST, BATCH, DISCOVERY, HEALTH}

T = TypeVar("T")


class Question(Message):
    model_config = ConfigDict(extra="forbid")

    texts: list[str] = Field(fail_fast=True)
    language: str | None = Field(None, max_length=40, description='Such as "de", if you know it.')


class Reply(BaseModel):
    answers: list[Answer]
    model: str = Field(description="A digest of the model that has answered.")
    policy: str = Field(description="A digest of its policy.")


def create_app(service: Service, key: str | None, source: ModelSource | None = None) -> FastAPI:
    """With a `source`, SIGHUP swaps the model. That needs the main thread."""

    @asynccontextmanager
    async def running(app: FastAPI) -> AsyncIterator[None]:
        tasks = [*map(asyncio.create_task, (service.batcher.run(), service.refusals.run()))]
        if source:
            tasks.append(asyncio.create_task(swap_on_signal(service, source)))
        yield
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    async def refuse(request: Request, error: Exception) -> Response:
        return service.refusals.response(_as_refusal(error))

    # FastAPI's pages for the description would load scripts from other hosts.
    options: dict[str, Any] = {"docs_url": None, "redoc_url": None}
    # With an OpenTelemetry provider, its traces would hold each ?key=, and its logs texts.
    options["telemetry"] = {"tracing": False, "logs": False}
    app = FastAPI(
        title="xhate-ray", version=metadata.version("xhate-ray"), lifespan=running, **options
    )
    app.add_middleware(Gate, key=key, refusals=service.refusals)
    app.add_middleware(Watch, service=service, routes=_ROUTES)
    for kind in (Refusal, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, refuse)

    @app.get(HEALTH)
    async def health(request: Request) -> dict[str, str]:
        if not await service.batcher.is_healthy(_served(request).predictor):
            raise Refusal(503, "The model does not answer.")
        return {"status": "ok"} | _served(request).names

    @app.get(_METRICS)
    async def metrics() -> Response:
        """Give the server's counts to Prometheus."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.post(_PREDICT)
    async def predict(question: Question, request: Request) -> Reply:
        texts = question.texts
        if len(texts) > MOST_TEXTS or sum(map(len, texts)) > MOST_CHARACTERS:
            limit = f"{MOST_TEXTS} texts and {MOST_CHARACTERS:,} characters"
            raise Refusal(413, f"A request may have {limit}.")
        served = _served(request)
        answers = await _while_wanted(request, service.predict(served, texts, question.language))
        return Reply(answers=answers, **served.names)

    @app.post(ANALYZE)
    async def analyze(analysis: Analysis, request: Request, fields: str = "") -> dict[str, Any]:
        """Score a comment as Perspective does, for TOXICITY and the model's kinds of abuse."""
        reply = await _while_wanted(request, service.analyze(_served(request), analysis))
        return Selection(fields).of(reply)

    @app.post(SUGGEST)
    async def suggest_score(suggestion: Suggestion, fields: str = "") -> dict[str, Any]:
        """Accept a suggestion, and keep nothing of it."""
        return Selection(fields).of(suggestion.echo())

    @app.post(BATCH)
    async def batch(request: Request) -> Response:
        """Answer several of Perspective's requests, in the multipart format of Google's APIs."""
        parts = multipart.parts_of(request.headers.get("content-type", ""), await request.body())
        each_has_key = all(admits(key, part.query, part.headers) for part in parts)
        if not (each_has_key or admits(key, request.query_params, request.headers)):
            raise Refusal(401, WRONG_KEY)
        responses = await _while_wanted(request, service.batch(_served(request), parts))
        return multipart.joined(parts, responses)

    @app.get(DISCOVERY)
    async def describe(request: Request, version: str = discovery.VERSION) -> dict[str, Any]:
        """Describe Perspective's routes to Google's client libraries."""
        if version != discovery.VERSION:
            raise Refusal(404, f"There is only the version {discovery.VERSION}.")
        root = request.base_url
        if (
            request.headers.get("x-forwarded-proto") == "https"
        ):  # Keys must not bypass a proxy's TLS.
            root = root.replace(scheme="https")
        return discovery.document(str(root))

    return app


def _served(request: Request) -> Served:
    served: Served = request.scope[SERVED]
    return served


async def _while_wanted(request: Request, answer: Awaitable[T]) -> T:
    """Wait for an answer, but stop if the client disconnects, as most do under overload."""
    work, leaving = asyncio.ensure_future(answer), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise Refusal(499, "The client gave up before its answer was ready.")
        return work.result()
    finally:
        work.cancel()
        leaving.cancel()


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, RequestValidationError):
        return malformed(error.errors())
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, f"{error.detail}. /openapi.json lists the routes.")
    assert isinstance(error, Refusal)
    return error
