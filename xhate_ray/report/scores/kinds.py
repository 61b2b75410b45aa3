"""Each kind of abuse as one more binary set, and exclusive classes taken together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.kinds import UNKNOWN, are_classes
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.scoring.policy import Decisions, Judgement

HARMLESS = "not abusive"


def kind_cells(cell: ResultCell, data: LabelledTexts) -> Iterator[tuple[str, ResultCell]]:
    """Yield a cell for each kind that the system knows, on the texts where its label is known."""
    for kind in _known(cell, data):
        labels = np.array(data.kinds[kind])
        if (known := labels != UNKNOWN).any():
            decided = {run: one.kinds[kind] for run, one in cell.judgements.items()}
            runs = {
                run: Decisions(x.probabilities[known], x.threshold) for run, x in decided.items()
            }
            own = replace(cell, labels=labels[known] == 1, runs=runs, abuse_rate=None)
            yield kind, replace(own, predictions={}, judgements={})


@dataclass(frozen=True)
class Confusion:
    classes: list[str]
    counts: np.ndarray
    """For each run, this counts the texts by true and then predicted class."""

    @property
    def f1(self) -> np.ndarray:
        """Each class's F1, as the mean over the runs. It is NaN if the class never occurs."""
        hits = np.diagonal(self.counts, axis1=1, axis2=2)
        with np.errstate(invalid="ignore"):
            each = 200 * hits / (self.counts.sum(axis=1) + self.counts.sum(axis=2))
        found: np.ndarray = each.mean(axis=0)
        return found

    @property
    def macro_f1(self) -> float:
        return float(np.nanmean(self.f1))


def confusion(cell: ResultCell, data: LabelledTexts) -> Confusion | None:
    """Count the classes, if they exclude each other. A flagged text gets its likeliest kind."""
    kinds = {kind: data.kinds[kind] for kind in _known(cell, data)}
    if not are_classes(kinds, data.labels):
        return None
    labels = np.array([*kinds.values()])
    known, size = (labels != UNKNOWN).all(axis=0), 1 + len(kinds)
    true = np.where(data.labels, 1 + labels.argmax(axis=0), 0)[known]

    def counted(judgement: Judgement) -> np.ndarray:
        likeliest = np.argmax([judgement.kinds[kind].probabilities for kind in kinds], axis=0)
        predicted = np.where(judgement.overall.flags, 1 + likeliest, 0)[known]
        return np.bincount(true * size + predicted, minlength=size**2).reshape(size, size)

    return Confusion([HARMLESS, *kinds], np.array([*map(counted, cell.judgements.values())]))


def _known(cell: ResultCell, data: LabelledTexts) -> list[str]:
    first = next(iter(cell.judgements.values()), None)
    return [kind for kind in first.kinds if kind in data.kinds] if first else []
