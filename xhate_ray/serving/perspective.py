"""The requests and answers of the Perspective API, for its attribute TOXICITY."""

import itertools
import math
from typing import Any

from pydantic import ConfigDict, Field, field_validator
from pydantic.alias_generators import to_camel

from xhate_ray.predicting.answers import Answered, Sentence
from xhate_ray.reading.texts import whole_characters
from xhate_ray.serving.errors import Refusal
from xhate_ray.serving.messages import MOST_FIELDS, Message
from xhate_ray.steps.setting_types import Many

ANALYZE, SUGGEST = "/v1alpha1/comments:analyze", "/v1alpha1/comments:suggestscore"
MOST_TEXT_BYTES = 20_480
_ATTRIBUTE, _SCORE_TYPE = "TOXICITY", "PROBABILITY"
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

    def check(self, reads_html: bool) -> None:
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
            if name == _ATTRIBUTE:
                if wanted and wanted.score_type not in (_SCORE_TYPE, "SCORE_TYPE_UNSPECIFIED"):
                    raise Refusal(400, f"Only the score type {_SCORE_TYPE} is supported.")
            elif not self.drop_unsupported_attributes:
                message = (
                    f"Unknown requested attribute. There is only {_ATTRIBUTE}, and "
                    "dropUnsupportedAttributes leaves out the others."
                )
                raise Refusal(400, message, detail=f"Asked for: {name[:100]}.")

    @property
    def stated_language(self) -> str | None:
        """The request's one language, unless "en", which Coral sends for any it does not know."""
        codes = self.languages or ()
        return codes[0] if len(codes) == 1 and codes[0].lower() != "en" else None

    def reply(self, found: Answered, clients_threshold: float) -> dict[str, Any]:
        def score(probability: float) -> dict[str, Any]:
            value = rescaled(probability, found.threshold, clients_threshold)
            return {"value": value, "type": _SCORE_TYPE}

        answer, sentences, text = found.answer, found.sentences, self.comment.text
        detected = (answer.language or _UNDETERMINED).split("+")
        languages = [*map(whole_characters, self.languages or detected)]
        reply = self.echo() | {"languages": languages, "detectedLanguages": detected}
        if _ATTRIBUTE not in self.requested_attributes:
            return reply
        probability = answer.probability or 0.0  # Invisible characters alone say nothing.
        summary, wanted = score(probability), self.requested_attributes[_ATTRIBUTE]
        if wanted and summary["value"] < (wanted.score_threshold or 0):
            return reply
        if not (self.span_annotations and sentences):
            sentences = [Sentence(0, len(text), probability)]
        # Perspective counts in UTF-16, where a character beyond the first 65,536 takes two places.
        places = [0, *itertools.accumulate(1 + (ord(character) > 0xFFFF) for character in text)]
        spans = [
            {"begin": places[one.start], "end": places[one.end], "score": score(one.probability)}
            for one in sentences
        ]
        scores = {"summaryScore": summary, "spanScores": spans}
        return {"attributeScores": {_ATTRIBUTE: scores}} | reply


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
