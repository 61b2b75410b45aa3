"""Percentile bootstrap over test texts."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from xhate_ray.scoring.metrics import THRESHOLD, Floats, weighted_score

RESAMPLES = 1000
_WEIGHTS_AT_ONCE = 4_000_000


def resampled(
    metric: str,
    labels: ArrayLike,
    seeds: Sequence[Floats],
    thresholds: Sequence[float] = (),
    importance: Floats | None = None,
) -> Floats:
    """A score for each resample, averaged over the seeds' probabilities, each at its threshold.

    Sets of one size get the same resamples, so a translation's rows move with the original's.
    """
    answers, parts = list(zip(seeds, thresholds or [THRESHOLD] * len(seeds), strict=True)), []
    for counts in _weights(np.size(labels)):
        weights = counts if importance is None else counts * importance
        found = [weighted_score(metric, labels, seed, weights, cut) for seed, cut in answers]
        parts.append(np.mean(found, axis=0))
    return np.concatenate(parts)


def interval(scores: Floats) -> tuple[float, float]:
    """The central 95%. A resample with one class has no AUROC and is passed over."""
    if not len(defined := scores[~np.isnan(scores)]):
        return np.nan, np.nan
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)


def _weights(texts: int) -> Iterator[Floats]:
    at_once = max(1, _WEIGHTS_AT_ONCE // texts)
    for first in range(0, RESAMPLES, at_once):
        yield _draw(texts, first, min(at_once, RESAMPLES - first))


@lru_cache(maxsize=8)
def _draw(texts: int, first: int, resamples: int) -> Floats:
    """How often each resample holds each text: (resamples, texts)."""
    drawn = np.random.default_rng([texts, first]).integers(texts, size=(resamples, texts))
    return np.array([np.bincount(row, minlength=texts) for row in drawn], dtype=np.float64)
