"""Whether a new model is clearly worse than the one in use, on all posts or in any language."""

from functools import partial
from typing import NamedTuple

from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.evaluation import ALL, FEWEST_OF_A_LANGUAGE, Evaluation
from xhate_ray.report.scores.intervals import Score
from xhate_ray.report.statistics.comparisons import Comparison, corrected
from xhate_ray.scoring.metrics import only_metric

BETTER, WORSE, NOT_CLEAR = "better", "worse", "not clear"


class Change(NamedTuple):
    language: str
    metric: str
    comparison: Comparison

    @property
    def verdict(self) -> str:
        if not self.comparison.is_clear:
            return NOT_CLEAR
        has_risen = self.comparison.difference.value > 0
        return BETTER if has_risen != (self.metric == "fpr") else WORSE


def changes(first: Evaluation, second: Evaluation, metric: str) -> list[Change]:
    """Compare them in each language. The p are corrected together, since any can stop a release."""
    found = []
    for language, cell in second.by_language.items():
        if language == ALL or len(cell.labels) >= FEWEST_OF_A_LANGUAGE:
            own = only_metric(cell.labels) or metric
            pair = cell, first.by_language[language]
            found.append(Change(language, own, Comparison.of([pair], partial(_score, own))))
    together = corrected([one.comparison for one in found])
    return [one._replace(comparison=x) for one, x in zip(found, together, strict=True)]


def _score(metric: str, cell: ResultCell) -> Score:
    return cell.scores[metric]
