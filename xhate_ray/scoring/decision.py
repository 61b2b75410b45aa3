"""How a model's probability and a text's language become a flag.

A rule is fitted on dev, and then for each language that needs it. The report, the model card,
`xhate calibrate` and `xhate predict` all apply it through `decide`, and an export stores it.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from xhate_ray.scoring import thresholds
from xhate_ray.scoring.metrics import THRESHOLD, Floats, flagged
from xhate_ray.scoring.offsets import FEWEST_TEXTS, logits_of, low_tail, offset, shifted
from xhate_ray.scoring.targets import Target


class Decisions(NamedTuple):
    """The probabilities of some texts as a user sees them, and the threshold that flags them."""

    probabilities: Floats
    threshold: float

    @property
    def flags(self) -> np.ndarray:
        return flagged(self.probabilities, self.threshold)


@dataclass(frozen=True)
class DecisionRule:
    """Thresholds and offsets. The methods take the model's own probabilities, before any offset."""

    threshold: float
    language_thresholds: dict[str, float] = field(default_factory=dict)
    """These languages have their own thresholds, which replace `threshold`."""
    offsets: dict[str, float] = field(default_factory=dict)
    """Each language's offset is subtracted from its logits. See `scoring.offsets`."""
    low_tail: float = 0
    """Offsets are measured from this low tail of the logits on dev."""
    dev_flag_rate: float | None = None
    """`threshold` flags this share of the dev texts."""

    @classmethod
    def on_dev(cls, probabilities: Floats, threshold: float = THRESHOLD) -> Self:
        return cls(
            threshold,
            low_tail=low_tail(logits_of(probabilities)),
            dev_flag_rate=float(flagged(probabilities, threshold).mean()),
        )

    def decide(self, probabilities: Floats, language: str) -> Decisions:
        if by := self.offsets.get(language):
            probabilities = shifted(probabilities, by)
        return Decisions(probabilities, self.threshold_for(language))

    def threshold_for(self, language: str) -> float:
        return self.language_thresholds.get(language, self.threshold)

    def with_threshold(self, language: str, threshold: float) -> Self:
        return replace(self, language_thresholds=self.language_thresholds | {language: threshold})

    def with_offset(self, language: str, probabilities: Floats) -> Self:
        """Fit a language's offset to its unlabelled texts, unless they are too few."""
        if len(probabilities) < FEWEST_TEXTS:
            return self
        found = offset(logits_of(probabilities), self.low_tail)
        # A threshold that was set at another offset would no longer fit.
        others = {name: one for name, one in self.language_thresholds.items() if name != language}
        return replace(self, language_thresholds=others, offsets=self.offsets | {language: found})

    def with_flag_rate(
        self, language: str, probabilities: Floats, rate: float, weights: Floats | None = None
    ) -> Self:
        """Fit a language's threshold so that it flags this share of its unlabelled texts."""
        seen = self.decide(probabilities, language).probabilities
        return self.with_threshold(language, thresholds.flagging(rate, seen, weights))

    def with_target(
        self, language: str, probabilities: Floats, labels: ArrayLike, target: Target
    ) -> tuple[Self, bool]:
        """Fit a language's threshold to a target, and say whether that is met."""
        seen = self.decide(probabilities, language).probabilities
        threshold, is_met = thresholds.meeting(target, labels, seen)
        return self.with_threshold(language, threshold), is_met
