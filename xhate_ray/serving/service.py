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
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.serving.batcher import Batcher, BusyError, ModelError
from xhate_ray.serving.errors import Refusal, RefusalLog
from xhate_ray.serving.fields import Selection
from xhate_ray.serving.gate import MOST_BYTES, too_large
from xhate_ray.serving.messages import malformed
from xhate_ray.serving.multipart import Part
from xhate_ray.serving.perspective import ANALYZE, SUGGEST, Analysis, Suggestion, attributes_of

_TEXTS_BETWEEN_WARNINGS = 200
_PARTS_AT_ONCE = 8  # A batch must not take all the places of waiting requests.

_log = logging.getLogger(__name__)


class Service:
    def __init__(self, predictor: Predictor, clients_threshold: float) -> None:
        self.batcher, self.refusals = Batcher(predictor), RefusalLog()
        self._export, self._clients_threshold = predictor.export, clients_threshold
        self._tally = LanguageTally(predictor.export)
        self._attributes = attributes_of(predictor.export.manifest.kinds_of_abuse)

    async def _answers(self, texts: Sequence[str], language: str | None) -> list[Answered]:
        try:
            found = await self.batcher.answers(texts, language)
        except BusyError:
            raise Refusal(429, "Too many requests are waiting. Try again soon.") from None
        except ModelError as error:
            raise Refusal(500, f"The model failed with {error}.") from None
        self._note([one.answer for one in found])
        return found

    async def predict(self, texts: Sequence[str], language: str | None) -> list[Answer]:
        try:
            self._export.check_language(language)
        except XhateError as error:
            raise Refusal(400, "The language is not valid:", detail=str(error)) from None
        return [one.answer for one in await self._answers(texts, language)]

    async def analyze(self, analysis: Analysis) -> dict[str, Any]:
        analysis.check(self._export.manifest.reader.as_displayed, self._attributes)
        if analysis.requested_attributes.keys().isdisjoint(self._attributes):
            self.refusals.note(
                f"It got no score, since it asked for none of {', '.join(self._attributes)}."
            )
        language = self._export.known_language(analysis.stated_language)
        (found,) = await self._answers([analysis.comment.text], language)
        return analysis.reply(found, self._attributes, self._clients_threshold)

    async def batch(self, parts: Sequence[Part]) -> list[Response]:
        places = asyncio.Semaphore(_PARTS_AT_ONCE)

        async def response(part: Part) -> Response:
            async with places:
                try:
                    selection = Selection(part.query.get("fields", ""))
                    return JSONResponse(selection.of(await self._reply(part)))
                except Refusal as refusal:
                    return self.refusals.response(refusal)

        return await asyncio.gather(*map(response, parts))

    async def _reply(self, part: Part) -> dict[str, Any]:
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
        return await self.analyze(analysis)

    def _note(self, answers: list[Answer]) -> None:
        """Log a warning about unknown languages, which a Perspective client would never show."""
        tally = self._tally
        tally.add(answers)
        if tally.texts >= _TEXTS_BETWEEN_WARNINGS and self._export.detector:
            if warning := tally.warning():
                _log.warning("Of the last %d texts, %d: %s", tally.texts, tally.unknown, warning)
            self._tally = LanguageTally(self._export)
