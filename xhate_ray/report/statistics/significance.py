"""The paired difference of two scores, its p, and the correction for many comparisons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from xhate_ray.report.scores.intervals import LEVEL, NOTHING, Score

_LEAST_P = 1e-12


@dataclass(frozen=True)
class Difference(Score):
    """A difference between two scores. Its interval leaves out 0 exactly if its p is below 5%.

    Counting resamples could give no p below 1 in 1,000, which a correction for a few dozen
    comparisons would use up. So their spread is taken as the standard error of a normal law, for
    the interval as for p.
    """

    least_p: float = 0
    """No test on so few texts could give a lower p."""

    @cached_property
    def p(self) -> float:
        """The two-sided p that the difference is 0: the level at which its interval reaches 0."""
        size = abs(self.value)
        if not size >= NOTHING:
            return 1.0

        def beyond(log_p: float) -> float:
            return self._margin_at(math.exp(log_p)) - size

        least = math.log(_LEAST_P)
        found = _LEAST_P if beyond(least) <= 0 else math.exp(brentq(beyond, least, 0))
        return max(found, self.least_p)

    @cached_property
    def _interval(self) -> tuple[float, float]:
        margin = self._margin_at(LEVEL)
        if self.least_p >= LEVEL:
            margin = max(margin, abs(self.value))
        return max(-100, self.value - margin), min(100, self.value + margin)

    def _margin_at(self, level: float) -> float:
        return math.hypot(ndtri(level / 2) * self._error, self.seed_margin(level))

    @cached_property
    def _error(self) -> float:
        return float(np.nanstd(self.resampled, ddof=1))


def difference(
    ours: Score, theirs: Score, same_runs: bool = False, least_p: float = 0
) -> Difference:
    """Subtract scores on the same texts. With `same_runs` both come from the same models."""
    runs = ours.runs + theirs.runs
    if same_runs:
        runs = tuple(one - other for one, other in zip(ours.runs, theirs.runs, strict=True))
    resampled = ours.resampled - theirs.resampled
    return Difference(ours.value - theirs.value, resampled, runs, least_p=least_p)


def cut_p(p: float, decimals: int) -> float:
    """Return a p that stays below the level of 5% when it is rounded, if it is below it now."""
    return min(p, LEVEL - 10.0**-decimals) if p < LEVEL else p


def holm(p_values: Sequence[float]) -> list[float]:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return [float(value) for value in adjusted]
