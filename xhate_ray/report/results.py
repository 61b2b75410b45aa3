"""Each group's winner, and its scores on each test set."""

from dataclasses import dataclass
from functools import cache, cached_property
from statistics import fmean

import numpy as np

from xhate_ray import selection
from xhate_ray.data.benchmark import TestSet
from xhate_ray.metrics import METRICS, Floats, scores
from xhate_ray.plans import Group, Plan
from xhate_ray.report import bootstrap
from xhate_ray.steps import Finetune
from xhate_ray.store.folder import ResultsFolder


@dataclass(frozen=True)
class Score:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Cell:
    group: Group
    test: TestSet
    texts: int
    steps: list[Finetune]
    """The winning point's seeds that have predicted this set."""
    scores: dict[str, Score]
    """Empty while there is no such seed."""
    complete: bool
    """False while a step is missing that could change it."""


class Results:
    def __init__(self, folder: ResultsFolder) -> None:
        self.folder = folder
        self.sweep = folder.sweep()
        self.plan = Plan(self.sweep.groups)
        self.texts = cache(folder.texts)
        self.dev = {
            step.key: folder.record(step).dev_score for step in folder.finished(self.plan.finetunes)
        }
        self.winners = {g.identity: selection.winner(g, self.dev) for g in self.plan.groups}
        self.always_abusive = cache(self._always_abusive)

    @cached_property
    def cells(self) -> list[Cell]:
        return [cell for group in self.plan.groups for cell in self._cells_of(group)]

    def short_name(self, model: str) -> str:
        """Without its owner on the hub, where that is still clear."""
        short = model.rpartition("/")[2]
        namesakes = {g.model for g in self.plan.groups if g.model.rpartition("/")[2] == short}
        return short if len(namesakes) == 1 else model

    def labels(self, test: TestSet) -> np.ndarray:
        return np.array(self.texts(test.name).labels, dtype=bool)

    def is_complete(self, group: Group) -> bool:
        return all(step.key in self.dev for step in group.finetunes)

    def _cells_of(self, group: Group) -> list[Cell]:
        predicted = {step: self.folder.predicted(step) for step in self.winners[group.identity]}
        cells = []
        for test in group.tests:
            steps = [step for step in predicted if test.name in predicted[step]]
            seeds: list[Floats] = [self.folder.probabilities(step, test.name) for step in steps]
            labels = self.labels(test)
            complete = self.is_complete(group) and len(steps) == len(predicted)
            cells.append(Cell(group, test, len(labels), steps, _scored(labels, seeds), complete))
        return cells

    def _always_abusive(self, test: TestSet) -> dict[str, Score]:
        labels = self.labels(test)
        return _scored(labels, [np.ones(len(labels))])


def _scored(labels: np.ndarray, seeds: list[Floats]) -> dict[str, Score]:
    by_seed = [scores(labels, seed) for seed in seeds]
    return {
        metric: Score(
            fmean(seed[metric] for seed in by_seed),
            *bootstrap.interval(bootstrap.resampled(metric, labels, seeds)),
        )
        for metric in METRICS * bool(seeds)
    }
