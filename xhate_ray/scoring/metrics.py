"""F1 and its kin, on a scale of 0 to 100.

Every metric takes a weight for each text, so one matrix product scores a thousand bootstrap
resamples. The tests hold the values to scikit-learn's.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

METRICS = ("f1_abusive", "f1_macro", "precision", "recall", "auroc")
THRESHOLD = 0.5

Floats = NDArray[np.floating]


def flagged(probabilities: ArrayLike, threshold: float = THRESHOLD) -> NDArray[np.bool_]:
    """Which texts count as abusive. In float32, the threshold could round onto a probability."""
    return np.asarray(probabilities, dtype=np.float64) >= threshold


def scores(
    labels: ArrayLike, probabilities: ArrayLike, threshold: float = THRESHOLD
) -> dict[str, float]:
    """Every metric. AUROC is NaN where the labels hold one class."""
    once = np.ones((1, np.size(labels)))
    return {
        metric: float(weighted_score(metric, labels, probabilities, once, threshold)[0])
        for metric in METRICS
    }


def only_metric(labels: ArrayLike) -> str | None:
    """The one metric of a set with one class: `fpr` or `recall`. None if it has both."""
    abusive = np.asarray(labels, dtype=bool)
    if not abusive.any():
        return "fpr"
    return "recall" if abusive.all() else None


def defined_scores(
    labels: ArrayLike, probabilities: ArrayLike, threshold: float = THRESHOLD
) -> dict[str, float]:
    """Those that mean something on a test set with these labels."""
    if not (metric := only_metric(labels)):
        return scores(labels, probabilities, threshold)
    return {metric: 100 * float(flagged(probabilities, threshold).mean())}


def weighted_score(
    metric: str,
    labels: ArrayLike,
    probabilities: ArrayLike,
    weights: Floats,
    threshold: float = THRESHOLD,
) -> Floats:
    """One score for each row of `weights`, which has the shape (resamples, texts)."""
    abusive = np.asarray(labels, dtype=bool)
    if metric == "auroc":
        return 100 * _auroc(abusive, np.asarray(probabilities), weights)
    flags = flagged(probabilities, threshold)
    outcomes = np.stack([abusive & flags, ~abusive & flags, abusive & ~flags, ~abusive & ~flags])
    return score_of_counts(metric, *outcomes.astype(weights.dtype) @ weights.T)


def score_of_counts(
    metric: str, hits: Floats, false_alarms: Floats, misses: Floats, rest: Floats
) -> Floats:
    f1_abusive = _share(2 * hits, false_alarms + misses)
    by_metric = {
        "f1_abusive": f1_abusive,
        "f1_macro": (f1_abusive + _share(2 * rest, false_alarms + misses)) / 2,
        "precision": _share(hits, false_alarms),
        "recall": _share(hits, misses),
        "fpr": _share(false_alarms, rest),
    }
    return 100 * by_metric[metric]


def _share(part: Floats, others: Floats) -> Floats:
    share: Floats = np.divide(part, part + others, out=np.zeros(len(part)), where=part > 0)
    return share


def _auroc(abusive: NDArray[np.bool_], probabilities: Floats, weights: Floats) -> Floats:
    order = np.argsort(probabilities)
    _, ties = np.unique(probabilities[order], return_index=True)
    ranked = weights[:, order]
    positives = np.add.reduceat(ranked * abusive[order], ties, axis=1)  # (resamples, values)
    negatives = np.add.reduceat(ranked, ties, axis=1) - positives
    below = negatives.cumsum(axis=1) - negatives / 2  # A tie counts half.
    with np.errstate(invalid="ignore"):
        area: Floats = (positives * below).sum(axis=1) / (positives.sum(1) * negatives.sum(1))
    return area
