"""How a model's probability and a text's language become a flag.

A policy is fitted on dev, and then for each language that needs it. The report, the model card,
`xhate calibrate` and `xhate predict` all apply it through `decide`. No weight depends on it.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from xhate_ray.scoring import thresholds
from xhate_ray.scoring.metrics import Floats, flagged
from xhate_ray.scoring.offsets import FEWEST_TEXTS, offset, shifted


class Decisions(NamedTuple):
    """The probabilities of some texts as a user sees them, and the threshold that flags them."""

    probabilities: Floats
    threshold: float

    @property
    def flags(self) -> np.ndarray:
        return flagged(self.probabilities, self.threshold)


@dataclass(frozen=True)
class Policy:
    """Thresholds and offsets. The methods take the model's own probabilities, before any offset."""

    threshold: float
    language_thresholds: dict[str, float] = field(default_factory=dict)
    """These languages have their own thresholds, which replace `threshold`."""
    offsets: dict[str, float] = field(default_factory=dict)
    """Each language's offset is subtracted from its logits. See `scoring.offsets`."""
    counts_quotes: bool = True
    """Anyone can type the sign of a quote, so only some sites may ignore them."""

    @property
    def languages(self) -> list[str]:
        return list(dict.fromkeys([*self.offsets, *self.language_thresholds]))

    def decide(self, probabilities: Floats, language: str) -> Decisions:
        if by := self.offsets.get(language):
            probabilities = shifted(probabilities, by)
        return Decisions(probabilities, self.threshold_for(language))

    def threshold_for(self, language: str) -> float:
        return self.language_thresholds.get(language, self.threshold)

    def with_threshold(self, language: str, threshold: float) -> Self:
        return replace(self, language_thresholds=self.language_thresholds | {language: threshold})

    def with_offset(self, language: str, probabilities: Floats, tail_on_dev: float) -> Self:
        """Fit a language's offset to its unlabelled texts, unless they are too few."""
        if len(probabilities) < FEWEST_TEXTS:
            return self
        found = offset(probabilities, tail_on_dev)
        return replace(self, offsets=self.offsets | {language: found})

    def with_flag_rate(
        self, language: str, probabilities: Floats, rate: float, weights: Floats | None = None
    ) -> Self:
        """Fit a language's threshold so that it flags this share of its unlabelled texts."""
        seen = self.decide(probabilities, language).probabilities
        return self.with_threshold(language, thresholds.flagging(rate, seen, weights))
