"""Place a threshold among probabilities: where it scores best, meets a target or flags a share."""

import numpy as np
from numpy.typing import ArrayLike

from xhate_ray.scoring.metrics import (
    THRESHOLD,
    DevSet,
    Floats,
    precision_at_rate,
    score_of_counts,
    source_weights,
)
from xhate_ray.scoring.targets import Target

_FEWEST_FLAGGED = 10  # With fewer flagged texts, a precision is mostly chance.


def best_scoring(metric: str, dev: DevSet, probabilities: ArrayLike) -> float:
    cuts = _cuts(probabilities)
    counts = (_outcomes(dev.labels, probabilities, rows, cuts) for rows in source_weights(dev).T)
    return _best(cuts, np.mean([score_of_counts(metric, *one) for one in counts], axis=0))


def best_f_score(labels: ArrayLike, probabilities: ArrayLike, beta: float = 1) -> float:
    """Return the threshold with the best F-score, in which recall counts `beta` times as much."""
    cuts, (hits, false_alarms, misses, _) = outcomes_by_cut(labels, probabilities)
    found = (1 + beta**2) * hits
    return _best(cuts, 100 * found / (found + beta**2 * misses + false_alarms))


def meeting(target: Target, labels: ArrayLike, probabilities: ArrayLike) -> tuple[float, bool]:
    """Return the threshold that finds the most abuse within the target, and whether it is met.

    If no threshold is precise enough, the most precise is given.
    """
    cuts, counts = outcomes_by_cut(labels, probabilities)
    hits, false_alarms, misses, _ = counts
    if target.metric == "fpr":
        is_met = score_of_counts("fpr", *counts) <= 100 * target.value + 1e-9
        return float(cuts[is_met].min(initial=1)), bool(is_met.any())
    precision = score_of_counts("precision", *counts)
    if target.abuse_rate:
        precision = precision_at_rate(target.abuse_rate, *counts)
    enough = hits + false_alarms >= min(_FEWEST_FLAGGED, (hits + misses).max() / 2)
    if (is_met := enough & (precision >= 100 * target.value - 1e-9)).any():
        return _best(cuts[is_met], (hits + precision / 101)[is_met]), True
    return _best(cuts[enough], precision[enough]), False


def outcomes_by_cut(labels: ArrayLike, probabilities: ArrayLike) -> tuple[Floats, list[Floats]]:
    """Return each threshold worth trying, and its hits, false alarms, misses and the rest."""
    cuts = _cuts(probabilities)
    return cuts, _outcomes(labels, probabilities, np.ones(np.size(labels)), cuts)


def _outcomes(
    labels: ArrayLike, probabilities: ArrayLike, weights: Floats, cuts: Floats
) -> list[Floats]:
    abusive = weights * np.asarray(labels)
    harmless = weights - abusive
    hits, false_alarms = (_flagged(probabilities, side, cuts) for side in (abusive, harmless))
    return [hits, false_alarms, abusive.sum() - hits, harmless.sum() - false_alarms]


def flagging(rate: float, probabilities: ArrayLike, weights: Floats | None = None) -> float:
    """Return the threshold whose flagged share is nearest to `rate`. It needs no labels."""
    cuts = _cuts(probabilities)
    weights = np.ones(np.size(probabilities)) if weights is None else weights
    return _best(cuts, -abs(_flagged(probabilities, weights, cuts) / weights.sum() - rate))


def shortened(threshold: float, probabilities: Floats) -> float:
    """Round a threshold for people to read. It keeps half of its distance from each probability."""
    room = abs(probabilities - threshold).min(initial=1)
    rounded = (float(f"{threshold:.{digits}g}") for digits in range(3, 18))
    return next(one for one in rounded if abs(one - threshold) <= room / 2)


def _cuts(probabilities: ArrayLike) -> Floats:
    """Return thresholds halfway between the probabilities, so that rounding changes no flag."""
    values = np.concatenate([[0], np.unique(probabilities), [1]], dtype=np.float64)
    return np.append((values[:-1] + values[1:]) / 2, THRESHOLD)


def _flagged(probabilities: ArrayLike, weights: Floats, cuts: Floats) -> Floats:
    """Return the total weight of the texts at or above each threshold."""
    order = np.argsort(values := np.asarray(probabilities, dtype=np.float64))
    below = np.concatenate([[0], weights[order].cumsum()])
    above: Floats = below[-1] - below[np.searchsorted(values[order], cuts)]
    return above


def _best(cuts: Floats, merits: Floats) -> float:
    """Return the threshold with the highest merit. A tie goes to the one nearest to 0.5."""
    equals = cuts[merits >= merits.max() - 1e-9]
    return float(equals[abs(equals - THRESHOLD).argmin()])
