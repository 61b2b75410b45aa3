"""Intervals that cover both the test texts and the seeds.

The texts' part is a bootstrap, and the seeds' part Student's t. Each gives a margin of its own, and
the two are added in squares. So a few seeds widen an interval even if they happen to agree closely.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
from scipy.special import stdtrit

from xhate_ray.report.scores import bootstrap
from xhate_ray.scoring.metrics import Floats

LEVEL = 0.05
FEWEST_SEEDS = 3
"""A verdict on a way of training needs this many seeds, unless the training is deterministic."""
Z = 1.959964
NOTHING = 1e-9


@dataclass(frozen=True)
class Score:
    """A score with its interval. It may also be a mean of scores."""

    value: float
    resampled: Floats
    """This holds the score in each resample of the texts."""
    runs: tuple[Floats, ...] = ()
    """This holds the score of each seed or draw. A difference has an array for each system."""
    over_texts: tuple[float, float] | None = None
    """This interval replaces the bootstrap's where that cannot be trusted."""

    @property
    def low(self) -> float:
        return self._interval[0]

    @property
    def high(self) -> float:
        return self._interval[1]

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2

    @cached_property
    def _interval(self) -> tuple[float, float]:
        low, high = self.over_texts or bootstrap.interval(self.resampled)
        if math.isnan(low) or not (by_seeds := self.seed_margin(LEVEL)):
            return low, high
        below, above = (math.hypot(end - self.value, by_seeds) for end in (low, high))
        return max(0, self.value - below), min(100, self.value + above)

    @cached_property
    def _seed_error(self) -> tuple[float, float]:
        """The standard error, and its degrees of freedom by Welch and Satterthwaite."""
        arrays = [runs for runs in self.runs if len(runs) > 1]
        variances = np.array([runs.var(ddof=1) / len(runs) for runs in arrays])
        if not variances.sum() > NOTHING**2:
            return 0, 1
        freedoms = np.array([len(runs) - 1 for runs in arrays])
        return math.sqrt(variances.sum()), variances.sum() ** 2 / (variances**2 / freedoms).sum()

    def seed_margin(self, level: float) -> float:
        error, freedom = self._seed_error
        return abs(float(stdtrit(freedom, level / 2))) * error


def spread(by_run: Sequence[float], without_each_seed: Sequence[float] = ()) -> Floats:
    """Return the values whose variance is that between seeds: for an ensemble, the jackknife's.

    Up to a constant, those spread as the scores of independent runs do.
    """
    if without_each_seed:
        return np.array([(1 - len(without_each_seed)) * score for score in without_each_seed])
    return np.array(by_run)


def mean_of(scores: Sequence[Score]) -> Score:
    """Average one system's scores over test sets, keeping each seed's scores paired across them."""
    resampled = np.mean([score.resampled for score in scores], axis=0)
    by_count: dict[int, list[Floats]] = {}
    for runs in (runs for score in scores for runs in score.runs):
        by_count.setdefault(len(runs), []).append(runs)
    summed = tuple(np.sum(arrays, axis=0) / len(scores) for arrays in by_count.values())
    return Score(fmean(score.value for score in scores), resampled, summed)


def share_of(by_run: Sequence[float], texts: int, without_each_seed: Sequence[float] = ()) -> Score:
    """Return a share of `texts` texts with Wilson's interval, which holds at 0 and 100 too."""
    share = fmean(by_run) / 100
    centre = share + Z**2 / (2 * texts)
    half = Z * (max(0, share * (1 - share)) / texts + Z**2 / (4 * texts**2)) ** 0.5
    scale = 100 / (1 + Z**2 / texts)
    ends = max(0.0, (centre - half) * scale), min(100.0, (centre + half) * scale)
    return Score(fmean(by_run), np.empty(0), (spread(by_run, without_each_seed),), ends)
