"""Each group's winner, and its scores on each test set."""

from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import fmean

import numpy as np

from xhate_ray import selection
from xhate_ray.data.benchmark import TestSet
from xhate_ray.metrics import METRICS, Floats, flagged, scores
from xhate_ray.plans import Group, Plan
from xhate_ray.report import bootstrap
from xhate_ray.steps import LINEAR, Finetune, MainMetric
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.outside import Outside, outside_systems

System = Group | Outside
METRIC_NAMES = {"f1_abusive": "F1 of the abusive class", "f1_macro": "macro F1"}


@dataclass(frozen=True)
class Score:
    value: float
    low: float
    high: float
    seed_sd: float
    """NaN for one seed."""
    resampled: Floats


@dataclass(frozen=True, eq=False)
class Cell:
    system: System
    test: TestSet
    steps: list[Finetune]
    """The winning point's steps that have predicted this set."""
    seeds: dict[int, Floats]
    """Each seed's probabilities: the mean over its folds."""
    scores: dict[str, Score]
    """Empty while there is no such seed."""
    complete: bool
    """False while a step is missing that could change it."""

    @property
    def group(self) -> Group:
        """For a cell that has steps."""
        assert isinstance(self.system, Group)
        return self.system

    @property
    def at_home(self) -> bool:
        return self.test.language in self.system.train.languages

    @property
    def in_domain(self) -> bool:
        domains = (part.removesuffix(".train") for part in self.system.train.train_parts)
        return any(self.test.domain in (name, name.rpartition("-")[0]) for name in domains)

    @property
    def fits_its_mlm(self) -> bool:
        """An adapted model predicts every language, but is meant for one."""
        return self.system.mlm_language in ("", self.test.language)

    @property
    def one_class(self) -> bool:
        return any(map(predicts_one_class, self.seeds.values()))


class Results:
    def __init__(self, folder: ResultsFolder) -> None:
        self.folder = folder
        self.sweep = folder.sweep()
        self.plan = Plan(self.sweep.groups)
        groups = self.plan.groups
        self.texts = cache(folder.texts)
        self.labels = cache(self._labels)
        self.always_abusive = cache(self._always_abusive)
        self.records = {s.key: folder.record(s) for s in folder.finished(self.plan.finetunes)}
        self.dev = {key: record.dev_score for key, record in self.records.items()}
        self.pruned = {group.identity: folder.pruned(group) for group in groups}
        self.winners = {group.identity: selection.winner(group, self.dev) for group in groups}
        self.tests = list(dict.fromkeys(test for group in groups for test in group.tests))
        self.outside = outside_systems(folder)
        by_macro = all(group.finetunes[0].metric == "f1_macro" for group in groups)
        self.metric: MainMetric = "f1_macro" if by_macro else "f1_abusive"
        """One for all tables, so that no table mixes two."""
        models = {group.model for group in groups} | {system.model for system in self.outside}
        self._namesakes = Counter(model.rpartition("/")[2] for model in models)
        self._cells: dict[tuple[tuple[str, ...], TestSet], Cell] = {}

    @cached_property
    def cells(self) -> list[Cell]:
        ours = [self.cell(group, test) for group in self.plan.groups for test in group.tests]
        others = (self.cell(system, test) for system in self.outside for test in self.tests)
        return ours + [cell for cell in others if cell.scores]

    def cell(self, system: System, test: TestSet) -> Cell:
        """Also of a translation's original that the sweep does not list."""
        if (key := (system.identity, test)) not in self._cells:
            self._cells[key] = self._cell(system, test)
        return self._cells[key]

    def name(self, system: System) -> str:
        """Without its owner on the hub, where that is still clear, and with an unusual head."""
        short = system.model.rpartition("/")[2]
        model = short if self._namesakes[short] == 1 else system.model
        return model if system.head in ("", LINEAR) else f"{model} + {system.head}"

    def missing(self, group: Group) -> int:
        pruned = self.pruned[group.identity]
        return sum(s.key not in self.dev and s.point not in pruned for s in group.finetunes)

    def lead(self, cell: Cell, metric: str) -> float:
        """Points ahead of "always abusive"."""
        return cell.scores[metric].value - self.always_abusive(cell.test)[metric].value

    def _cell(self, system: System, test: TestSet) -> Cell:
        folder, seeds = self.folder, dict[int, Floats]()
        if isinstance(system, Outside):
            seeds |= {0: system.read(folder, test)} if system.has(folder, test) else {}
            return Cell(system, test, [], seeds, scored(self.labels(test), seeds), complete=True)
        winner = self.winners[system.identity]
        steps = [step for step in winner if folder.has_predicted(step, test.name)]
        for seed in dict.fromkeys(step.seed for step in steps):
            folds = [folder.probabilities(step, test.name) for step in steps if step.seed == seed]
            seeds[seed] = np.mean(folds, axis=0)
        complete = not self.missing(system) and steps == winner
        return Cell(system, test, steps, seeds, scored(self.labels(test), seeds), complete)

    def _labels(self, test: TestSet) -> np.ndarray:
        return np.array(self.texts(test.name).labels, dtype=bool)

    def _always_abusive(self, test: TestSet) -> dict[str, Score]:
        labels = self.labels(test)
        return scored(labels, {0: np.ones(len(labels))})


def predicts_one_class(probabilities: Floats) -> bool:
    flags = flagged(probabilities)
    return bool(flags.all() or not flags.any())


def scored(labels: np.ndarray, seeds: dict[int, Floats]) -> dict[str, Score]:
    by_seed, found = [scores(labels, seed) for seed in seeds.values()], {}
    for metric in METRICS if seeds else ():
        values = [seed[metric] for seed in by_seed]
        spread = float(np.std(values, ddof=1)) if len(values) > 1 else np.nan
        resampled = bootstrap.resampled(metric, labels, list(seeds.values()))
        found[metric] = Score(fmean(values), *bootstrap.interval(resampled), spread, resampled)
    return found
