"""What the server answers, whether a request comes alone or in a batch."""

import asyncio
import json
import logging
from collections.abc import Sequence
from typing import Any

from fastapi.responses import JSONResponse, Response
from pydantic import ValidationError

from xhate_ray.errors import XhateError
from xhate_ray.predicting.answers import Answer, Answered, LanguageTally
from xhate_ray.serving.batcher import Batcher, BusyError, ModelError
from xhate_ray.serving.errors import Refusal, RefusalLog
from xhate_ray.serving.fields import Selection
from xhate_ray.serving.gate import MOST_BYTES, too_large
from xhate_ray.serving.messages import malformed
from xhate_ray.serving.metrics import Metrics
from xhate_ray.serving.models import ModelSource, Served
from xhate_ray.serving.multipart import Part
from xhate_ray.serving.perspective import ANALYZE, SUGGEST, Analysis, Suggestion

_TEXTS_BETWEEN_WARNINGS = 200
_PARTS_AT_ONCE = 8  # A batch must not take all the places of waiting requests.

_log = logging.getLogger(__name__)


class Service:
    def __init__(self, served: Served, clients_threshold: float) -> None:
        self.batcher, self._clients_threshold = Batcher(), clients_threshold
        self.metrics = Metrics(queue=lambda: self.batcher.requests)
        self.refusals = RefusalLog(lambda code: self.metrics.refusals.labels(code).inc())
        self._switch_to(served)

    def _switch_to(self, served: Served) -> None:
        self.served, self._tally = served, LanguageTally(served.predictor.export)
        self.metrics.note_model(served.names)

    async def swap(self, source: ModelSource) -> None:
        """Load the model again, and switch to it if it works. The old one serves meanwhile."""
        try:
            self._switch_to(await asyncio.to_thread(source.load, self.served))
        except Exception as error:  # Whatever is wrong with the new one, the old must go on.
            self.metrics.swaps.labels("failed").inc()
            _log.error("The model was not swapped, and the old one goes on serving. %s", error)
        else:
            self.metrics.swaps.labels("done").inc()
            _log.warning(
                "Now serving the model %(model)s with the policy %(policy)s.", self.served.names
            )

    async def _answers(
        self, served: Served, texts: Sequence[str], language: str | None
    ) -> list[Answered]:
        try:
            found = await self.batcher.answers(served.predictor, texts, language)
        except BusyError:
            raise Refusal(429, "Too many requests are waiting. Try again soon.") from None
        except ModelError as error:
            raise Refusal(500, f"The model failed with {error}.") from None
        self._note([one.answer for one in found])
        return found

    async def predict(
        self, served: Served, texts: Sequence[str], language: str | None
    ) -> list[Answer]:
        try:
            served.predictor.export.check_language(language)
        except XhateError as error:
            raise Refusal(400, "The language is not valid:", detail=str(error)) from None
        return [one.answer for one in await self._answers(served, texts, language)]

    async def analyze(self, served: Served, analysis: Analysis) -> dict[str, Any]:
        export = served.predictor.export
        analysis.check(export.manifest.reader.as_displayed, served.attributes)
        if analysis.requested_attributes.keys().isdisjoint(served.attributes):
            self.refusals.note(
                f"It got no score, since it asked for none of {', '.join(served.attributes)}."
            )
        language = export.known_language(analysis.stated_language)
        (found,) = await self._answers(served, [analysis.comment.text], language)
        return analysis.reply(found, served.attributes, self._clients_threshold)

    async def batch(self, served: Served, parts: Sequence[Part]) -> list[Response]:
        places = asyncio.Semaphore(_PARTS_AT_ONCE)

        async def response(part: Part) -> Response:
            async with places:
                try:
                    selection = Selection(part.query.get("fields", ""))
                    return JSONResponse(selection.of(await self._reply(served, part)))
                except Refusal as refusal:
                    return self.refusals.response(refusal)

        return await asyncio.gather(*map(response, parts))

    async def _reply(self, served: Served, part: Part) -> dict[str, Any]:
        if part.method != "POST" or part.path not in (ANALYZE, SUGGEST):
            raise Refusal(404, f"A part of a batch posts to {ANALYZE} or {SUGGEST}.")
        if len(part.body) > MOST_BYTES:
            raise too_large(MOST_BYTES)
        try:
            given = json.loads(part.body)
        except (ValueError, RecursionError):
            raise malformed([{"loc": ["body"], "msg": "JSON decode error"}]) from None
        try:
            if part.path == SUGGEST:
                return Suggestion.model_validate(given).echo()
            analysis = Analysis.model_validate(given)
        except ValidationError as error:
            raise malformed(error.errors()) from None
        return await self.analyze(served, analysis)

    def _note(self, answers: list[Answer]) -> None:
        """Log a warning about unknown languages, which a Perspective client would never show."""
        tally, export = self._tally, self.served.predictor.export
        self.metrics.note_answers(answers)
        tally.add(answers)
        if tally.texts >= _TEXTS_BETWEEN_WARNINGS and export.detector:
            if warning := tally.warning():
                _log.warning("Of the last %d texts, %d: %s", tally.texts, tally.unknown, warning)
            self._tally = LanguageTally(export)
