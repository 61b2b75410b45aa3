"""The requests and answers of the Perspective API, for the attributes that a model has."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field, field_validator
from pydantic.alias_generators import to_camel

from xhate_ray.predicting.answers import Answered
from xhate_ray.reading.texts import whole_characters
from xhate_ray.scoring.metrics import THRESHOLD
from xhate_ray.scoring.policy import Decisions
from xhate_ray.serving.errors import Refusal
from xhate_ray.serving.messages import MOST_FIELDS, Message
from xhate_ray.steps.setting_types import Many

ANALYZE, SUGGEST = "/v1alpha1/comments:analyze", "/v1alpha1/comments:suggestscore"
MOST_TEXT_BYTES = 20_480
_TOXICITY, _SCORE_TYPE = "TOXICITY", "PROBABILITY"
_KINDS = ("insult", "profanity", "threat", "identity_attack")
_UNDETERMINED = "und"  # This is the standard code for a language that is not known.


class _Message(Message):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Comment(_Message):
    text: str = ""
    type: str = "PLAIN_TEXT"


class Attribute(_Message):
    score_type: str = _SCORE_TYPE
    score_threshold: float | None = None


class Suggestion(_Message):
    client_token: str | None = None

    def echo(self) -> dict[str, Any]:
        token = self.client_token
        return {"clientToken": whole_characters(token)} if token else {}


class Analysis(Suggestion):
    comment: Comment = Comment()
    requested_attributes: dict[str, Attribute | None] = Field(default_factory=dict)
    languages: Many[str] | None = None
    span_annotations: bool = False
    drop_unsupported_attributes: bool = False

    @field_validator("requested_attributes", "languages", mode="before")
    @classmethod
    def _few(cls, given: Any) -> Any:
        if isinstance(given, dict | list) and len(given) > MOST_FIELDS:
            raise ValueError(f"it may have {MOST_FIELDS} entries")
        return given

    def check(self, reads_html: bool, attributes: Sequence[str]) -> None:
        if not self.comment.text.strip():
            raise Refusal(400, "Comment must be non-empty.", "COMMENT_EMPTY")
        if len(self.comment.text.encode(errors="replace")) > MOST_TEXT_BYTES:
            message = f"Comment text too long. It may have {MOST_TEXT_BYTES:,} bytes."
            raise Refusal(400, message, "COMMENT_TOO_LONG")
        types = ["PLAIN_TEXT", "HTML"] if reads_html else ["PLAIN_TEXT"]
        if self.comment.type not in (*types, "TEXT_TYPE_UNSPECIFIED"):
            raise Refusal(
                400, f"Currently, only {' and '.join(map(repr, types))} comments are supported."
            )
        if not self.requested_attributes:
            raise Refusal(400, "Missing requested_attributes.", "NO_REQUESTED_ATTRIBUTES")
        for name, wanted in self.requested_attributes.items():
            if name in attributes:
                if wanted and wanted.score_type not in (_SCORE_TYPE, "SCORE_TYPE_UNSPECIFIED"):
                    raise Refusal(400, f"Only the score type {_SCORE_TYPE} is supported.")
            elif not self.drop_unsupported_attributes:
                message = (
                    f"Unknown requested attribute. This model has {', '.join(attributes)}, and "
                    "dropUnsupportedAttributes leaves out the others."
                )
                raise Refusal(400, message, detail=f"Asked for: {name[:100]}.")

    @property
    def stated_language(self) -> str | None:
        """The request's one language, unless "en", which Coral sends for any it does not know."""
        codes = self.languages or ()
        return codes[0] if len(codes) == 1 and codes[0].lower() != "en" else None

    def reply(
        self, found: Answered, attributes: Sequence[str], clients_threshold: float
    ) -> dict[str, Any]:
        detected = (found.answer.language or _UNDETERMINED).split("+")
        languages = [*map(whole_characters, self.languages or detected)]
        reply = self.echo() | {"languages": languages, "detectedLanguages": detected}
        scores = {}
        for name, wanted in self.requested_attributes.items():
            if name in attributes:
                own = self._scores(name, found, clients_threshold)
                if not wanted or own["summaryScore"]["value"] >= (wanted.score_threshold or 0):
                    scores[name] = own
        return {"attributeScores": scores} | reply if scores else reply

    def _scores(self, attribute: str, found: Answered, clients_threshold: float) -> dict[str, Any]:
        kind, text = attribute.lower(), self.comment.text
        decided = Decisions(np.zeros(1), THRESHOLD)  # Invisible characters alone say nothing.
        if found.judgement:
            is_general = attribute == _TOXICITY
            decided = found.judgement.overall if is_general else found.judgement.kinds[kind]

        def score(probability: float) -> dict[str, Any]:
            value = rescaled(probability, decided.threshold, clients_threshold)
            return {"value": value, "type": _SCORE_TYPE}

        probability = decided.probabilities.item()
        parts = [(0, len(text), probability)]
        if self.span_annotations and found.sentences:
            parts = [
                (one.start, one.end, one.probability if attribute == _TOXICITY else one.kinds[kind])
                for one in found.sentences
            ]
        # Perspective counts in UTF-16, where a character beyond the first 65,536 takes two places.
        places = [0, *itertools.accumulate(1 + (ord(character) > 0xFFFF) for character in text)]
        spans = [
            {"begin": places[start], "end": places[end], "score": score(own)}
            for start, end, own in parts
        ]
        return {"summaryScore": score(probability), "spanScores": spans}


def attributes_of(kinds: Collection[str]) -> list[str]:
    """Return the attributes that a model serves. A user's own kind is none of Perspective's."""
    return [_TOXICITY, *(kind.upper() for kind in _KINDS if kind in kinds)]


def rescaled(probability: float, threshold: float, clients_threshold: float) -> float:
    """Stretch the probabilities on each side of our threshold, so that it lands on the client's.

    No score equals the client's threshold, since some clients flag from it and others above it.
    """
    if probability < threshold:
        below = clients_threshold * probability / threshold
        return min(below, math.nextafter(clients_threshold, 0))
    share = (probability - threshold) / (1 - threshold) if threshold < 1 else 1
    above = clients_threshold + (1 - clients_threshold) * share
    return max(above, math.nextafter(clients_threshold, 1))
