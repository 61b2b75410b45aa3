"""A model's answer for a text, and the warning when it does not know many texts' language."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from xhate_ray.predicting.exports import Export
from xhate_ray.scoring.policy import ALLOW, Judgement

_UNKNOWN_SHARE_AT_MOST = 0.2  # A few texts of any language are too short or too odd to be told.


@dataclass(frozen=True)
class Answer:
    probability: float | None
    """This is the probability of abuse, or None for an empty text."""
    abusive: bool | None
    """Whether the policy flags the text. This too is None for an empty one."""
    windows: int
    """So many windows of `max_tokens` were read."""
    language: str | None = None
    """This language's offset, head or threshold was used. It is None if the model has none."""
    sentence_start: int | None = None
    sentence_end: int | None = None
    """`text[sentence_start:sentence_end]` weighed most. It is None if no sentence was scored."""
    quoted: bool | None = None
    """Whether only a quote made it abusive. It is None if the model does not tell quotes."""
    kinds: dict[str, float] = field(default_factory=dict, hash=False)
    """This maps each kind of abuse that the model has learnt to its probability."""
    likely_kinds: tuple[str, ...] = ()
    """An abusive text reaches the thresholds of these kinds."""
    untaught_language: str | None = None
    """This is the English name of the text's language, if the encoder was not taught that."""
    action: str = ALLOW
    """This is allow, review or hide, by the policy's tiers."""
    list_entry: str | None = None
    """This entry of `deny` flagged the text, or this one of `allow` was left out as it passed."""


@dataclass(frozen=True)
class Sentence:
    start: int
    end: int
    probability: float
    kinds: dict[str, float] = field(default_factory=dict, hash=False)


class Answered(NamedTuple):
    answer: Answer
    sentences: list[Sentence]
    judgement: Judgement | None = None
    """This has the thresholds that were applied. An empty text has none."""


class UnknownLanguageWarning(UserWarning):
    pass


class LanguageTally:
    """A count of the answers, and of those in a language that the model does not know."""

    def __init__(self, export: Export, stated_language: str | None = None) -> None:
        self._export, self._stated = export, stated_language
        self.texts = self.unknown = 0
        self._untaught = Counter[str]()

    def add(self, answers: Iterable[Answer]) -> None:
        for answer in answers:
            if answer.windows:
                self.texts += 1
                self.unknown += self._is_unknown(answer)
                if answer.untaught_language and not answer.language:
                    self._untaught[answer.untaught_language] += 1

    def _is_unknown(self, answer: Answer) -> bool:
        """Training on several languages carries over to the encoder's others. One does not."""
        manifest = self._export.manifest
        if manifest.taught_languages and len(manifest.languages) > 1:
            return bool(answer.untaught_language and not answer.language)
        return answer.language is None

    def warning(self) -> str | None:
        known = ", ".join(self._export.languages)
        if not known or self.unknown <= _UNKNOWN_SHARE_AT_MOST * self.texts:
            return None
        if not self._export.detector:
            return (
                "the general threshold is used. Given the language, this model has one for "
                f"{known}; `xhate calibrate` adds another."
            )
        if 2 * self._untaught.total() > self.unknown:
            names = ", ".join(name for name, _ in self._untaught.most_common(3))
            return (
                f"this model's encoder was not taught {names}. It may flag far too much or too "
                "little there. Labels of your own show by how much."
            )
        what = f'"{self._stated}"' if self._stated else "the language of many texts"
        return (
            f"this model has no offset for {what}, and knows only {known}. It may flag "
            "far too much or too little. `xhate calibrate` adds a language."
        )
