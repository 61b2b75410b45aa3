"""Place a threshold among probabilities: where it scores best, or where it flags a given share."""

import numpy as np
from numpy.typing import ArrayLike

from xhate_ray.scoring.metrics import THRESHOLD, Floats, score_of_counts


def best_scoring(metric: str, labels: ArrayLike, probabilities: ArrayLike) -> float:
    cuts, abusive = _cuts(probabilities), np.asarray(labels, dtype=np.float64)
    hits, false_alarms = (_flagged(probabilities, side, cuts) for side in (abusive, 1 - abusive))
    misses, rest = abusive.sum() - hits, (1 - abusive).sum() - false_alarms
    return _best(cuts, score_of_counts(metric, hits, false_alarms, misses, rest))


def flagging(rate: float, probabilities: ArrayLike, weights: Floats | None = None) -> float:
    """As near to the rate as it gets without parting equal probabilities. It needs no labels."""
    cuts = _cuts(probabilities)
    weights = np.ones(np.size(probabilities)) if weights is None else weights
    return _best(cuts, -abs(_flagged(probabilities, weights, cuts) / weights.sum() - rate))


def _cuts(probabilities: ArrayLike) -> Floats:
    """Halfway between neighbours, so that rounding on other hardware moves no text across."""
    values = np.concatenate([[0], np.unique(probabilities), [1]], dtype=np.float64)
    return np.append((values[:-1] + values[1:]) / 2, THRESHOLD)


def _flagged(probabilities: ArrayLike, weights: Floats, cuts: Floats) -> Floats:
    """The weight at or above each cut."""
    order = np.argsort(values := np.asarray(probabilities, dtype=np.float64))
    below = np.concatenate([[0], weights[order].cumsum()])
    above: Floats = below[-1] - below[np.searchsorted(values[order], cuts)]
    return above


def _best(cuts: Floats, merits: Floats) -> float:
    """Of equals, the nearest to the usual threshold."""
    equals = cuts[merits >= merits.max() - 1e-9]
    return float(equals[abs(equals - THRESHOLD).argmin()])
