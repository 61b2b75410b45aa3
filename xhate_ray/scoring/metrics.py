"""F1 and the other metrics, on a scale of 0 to 100.

Every metric takes a weight for each text, so a few matrix operations score a thousand bootstrap
resamples. The tests hold the values to scikit-learn's.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

_BY_COUNTS = ("f1_abusive", "f1_macro", "precision", "recall", "fpr")
BY_RANKS = ("auroc", "average_precision")
METRIC_NAMES = {
    "f1_abusive": "F1 of the abusive class",
    "f1_macro": "macro F1",
    "precision": "precision",
    "recall": "recall",
    "auroc": "AUROC",
    "fpr": "false-positive rate",
    "average_precision": "average precision",
}
METRICS = tuple(METRIC_NAMES)
AT_RATE = "precision_at_rate"
THRESHOLD = 0.5

Floats = NDArray[np.floating]


def flagged(probabilities: ArrayLike, threshold: float = THRESHOLD) -> NDArray[np.bool_]:
    """Return which texts count as abusive. It compares in float64, so no threshold is rounded."""
    return np.asarray(probabilities, dtype=np.float64) >= threshold


def scores(
    labels: ArrayLike,
    probabilities: ArrayLike,
    threshold: float = THRESHOLD,
    abuse_rate: float | None = None,
) -> dict[str, float]:
    """Return every metric. AUROC is NaN where the labels hold one class."""
    once = np.ones((np.size(labels), 1))
    found = weighted_scores(labels, probabilities, once, threshold, abuse_rate)
    return {metric: float(values[0]) for metric, values in found.items()}


class Scored(NamedTuple):
    """A model's own probabilities for some texts."""

    abusive: Floats
    kinds: Mapping[str, Floats] = {}
    """Each is the probability of a kind, given that the text is abusive."""

    @property
    def table(self) -> Floats:
        """A row for each text: its probability of abuse, and then those of the kinds."""
        return np.column_stack([self.abusive, *self.kinds.values()])

    @classmethod
    def of_table(cls, table: ArrayLike, kinds: Sequence[str]) -> Self:
        abusive, *columns = np.reshape(np.asarray(table), (-1, 1 + len(kinds))).T
        return cls(abusive, dict(zip(kinds, columns, strict=True)))

    def rows(self, rows: np.ndarray) -> Self:
        return self.of_table(self.table[rows], [*self.kinds])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls.of_table(np.concatenate([part.table for part in parts]), [*parts[0].kinds])


class DevSet(Protocol):
    @property
    def labels(self) -> ArrayLike: ...

    @property
    def sources(self) -> Sequence[str]:
        """Each text's source. This is empty if all texts count as one set."""


def dev_scores(
    dev: DevSet, probabilities: ArrayLike, threshold: float = THRESHOLD
) -> dict[str, float]:
    """Return every metric as the mean over the sources, so that a large one cannot decide alone."""
    found = weighted_scores(dev.labels, probabilities, source_weights(dev), threshold)
    return {metric: float(values.mean()) for metric, values in found.items()}


def source_weights(dev: DevSet) -> Floats:
    """Mark each source's texts with ones, in the shape (texts, sources)."""
    if not dev.sources:
        return np.ones((np.size(dev.labels), 1))
    marks: Floats = np.equal.outer(dev.sources, np.unique(dev.sources)).astype(np.float64)
    return marks


def only_metric(labels: ArrayLike) -> str | None:
    """Return the only metric of a one-class set, `fpr` or `recall`, or None if it has both."""
    abusive = np.asarray(labels, dtype=bool)
    if not abusive.any():
        return "fpr"
    return "recall" if abusive.all() else None


def defined_scores(
    labels: ArrayLike, probabilities: ArrayLike, threshold: float = THRESHOLD
) -> dict[str, float]:
    """Return the scores that are defined on a test set with these labels."""
    found, metric = scores(labels, probabilities, threshold), only_metric(labels)
    return {metric: found[metric]} if metric else found


def weighted_scores(
    labels: ArrayLike,
    probabilities: ArrayLike,
    weights: Floats,
    threshold: float = THRESHOLD,
    abuse_rate: float | None = None,
    metrics: Collection[str] = METRICS,
) -> dict[str, Floats]:
    """Return one score for each column of `weights`, which has the shape (texts, resamples)."""
    abusive, flags = np.asarray(labels, dtype=bool), flagged(probabilities, threshold)
    counts = (outcomes(abusive, flags).astype(weights.dtype) @ weights).astype(np.float64)
    found = {name: score_of_counts(name, *counts) for name in _BY_COUNTS if name in metrics}
    if not set(BY_RANKS).isdisjoint(metrics):
        found |= _by_ranks(abusive, np.asarray(probabilities), weights)
    at_rate = {AT_RATE: precision_at_rate(abuse_rate, *counts)} if abuse_rate else {}
    return {name: found[name] for name in metrics} | at_rate


def outcomes(abusive: NDArray[np.bool_], flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the hits, false alarms, misses and correct rejections, in the shape (4, texts)."""
    return np.stack([abusive & flags, ~abusive & flags, abusive & ~flags, ~abusive & ~flags])


def score_of_counts(
    metric: str, hits: Floats, false_alarms: Floats, misses: Floats, rest: Floats
) -> Floats:
    errors = false_alarms + misses
    if metric == "f1_macro":
        return 100 * ((_share(2 * hits, errors) + _share(2 * rest, errors)) / 2)
    part_and_others = {
        "f1_abusive": (2 * hits, errors),
        "precision": (hits, false_alarms),
        "recall": (hits, misses),
        "fpr": (false_alarms, rest),
    }
    return 100 * _share(*part_and_others[metric])


def precision_at_rate(
    abuse_rate: float, hits: Floats, false_alarms: Floats, misses: Floats, rest: Floats
) -> Floats:
    """Return the precision that this recall and false-positive rate give at a share of abuse."""
    recall, fpr = _share(hits, misses), _share(false_alarms, rest)
    return 100 * _share(abuse_rate * recall, (1 - abuse_rate) * fpr)


def _share(part: Floats, others: Floats) -> Floats:
    share: Floats = np.divide(part, part + others, out=np.zeros(len(part)), where=part > 0)
    return share


def _by_ranks(abusive: NDArray[np.bool_], values: Floats, weights: Floats) -> dict[str, Floats]:
    """Return AUROC and average precision, from what ranks at or above each abusive text."""
    order = np.argsort(-values, kind="stable")
    positives, negatives = order[abusive[order]], order[~abusive[order]]
    own = weights[positives]  # (abusive texts, resamples)
    hits_down_to, alarms_down_to = _running_sums(own), _running_sums(weights[negatives])
    of_positives, of_negatives = -values[positives], -values[negatives]
    hits = hits_down_to[np.searchsorted(of_positives, of_positives, "right")]
    alarms = alarms_down_to[np.searchsorted(of_negatives, of_positives, "right")]
    above = alarms_down_to[np.searchsorted(of_negatives, of_positives, "left")]
    abusive_weight, harmless_weight = hits_down_to[-1], alarms_down_to[-1]
    with np.errstate(invalid="ignore", divide="ignore"):
        # A tie counts half.
        outranked = np.einsum("tr,tr->r", own, alarms + above) / (2 * abusive_weight)
        precisions = hits / (hits + alarms + np.finfo(weights.dtype).tiny)
        return {
            "auroc": 100 * (1 - outranked / harmless_weight),
            "average_precision": 100 * np.einsum("tr,tr->r", own, precisions) / abusive_weight,
        }


def _running_sums(weights: Floats) -> Floats:
    """Return cumulative sums in which row n is the sum of the first n rows."""
    sums = np.zeros((len(weights) + 1, weights.shape[1]), dtype=weights.dtype)
    np.cumsum(weights, axis=0, out=sums[1:])
    return sums


ALWAYS_ABUSIVE, ALWAYS_HARMLESS = "always abusive", "always harmless"
ONE_ANSWER = "one answer for all"
"""The tables use this name where the better of the two differs from set to set."""
COIN_TOSS = "a coin toss"
BY_COIN_TOSS = ("recall", "fpr")
"""One answer for all is perfect on these metrics, so tables set them against a coin toss."""


def trivial_answer(labels: ArrayLike, metric: str) -> str:
    if metric == "f1_macro" and np.mean(np.asarray(labels)) < 0.5:
        return ALWAYS_HARMLESS
    return ALWAYS_ABUSIVE


def constant_probabilities(answer: str, texts: int) -> Floats:
    return np.full(texts, float(answer == ALWAYS_ABUSIVE))


def trivial_name(metric: str) -> str:
    """Return what a table calls the answer that its scores are set against."""
    if metric in BY_COIN_TOSS:
        return COIN_TOSS
    return ONE_ANSWER if metric == "f1_macro" else ALWAYS_ABUSIVE
