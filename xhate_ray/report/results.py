"""Each group's winner, and its scores on each test set."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from statistics import fmean

import numpy as np

from xhate_ray.data.benchmark import TestSet
from xhate_ray.data.splits import train_and_dev
from xhate_ray.planning import selection
from xhate_ray.planning.plans import PAPER, Group, Plan
from xhate_ray.report import bootstrap
from xhate_ray.report.predictions import Predictions, by_seed_or_ensemble, flag_rate, source_of
from xhate_ray.scoring.metrics import METRICS, THRESHOLD, Floats, flagged, scores
from xhate_ray.steps import MainMetric, Step
from xhate_ray.steps.finetune import LINEAR, Finetune
from xhate_ray.store.external import ExternalSystem, external_systems
from xhate_ray.store.folder import ResultsFolder

System = Group | ExternalSystem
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
class ResultCell:
    system: System
    test: TestSet
    steps: list[Finetune]
    """The winning point's steps that have predicted this set."""
    seeds: dict[int, Floats]
    """Each seed's probabilities: the mean over its folds. An ensemble stands as one seed."""
    thresholds: dict[int, float]
    scores: dict[str, Score]
    """Empty while there is no such seed."""
    complete: bool
    """False while a step is missing that could change it."""
    predictions: dict[int, Predictions] = field(default_factory=dict)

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
        return self.test.domain in self.system.train.domains

    @property
    def fits_its_mlm(self) -> bool:
        """An adapted model predicts every language, but is meant for one."""
        return self.system.mlm_language in ("", self.test.language)

    @property
    def one_class(self) -> bool:
        return any(is_one_class(self.flags(seed)) for seed in self.seeds)

    @property
    def reads_test_texts(self) -> bool:
        """Its threshold was set on them, without their labels."""
        return bool(self.steps) and flag_rate(self.group, self.test) is not None

    def flags(self, seed: int) -> np.ndarray:
        return flagged(self.seeds[seed], self.thresholds[seed])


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
        self.external = external_systems(folder)
        by_macro = all(group.finetunes[0].metric == "f1_macro" for group in groups)
        self.metric: MainMetric = "f1_macro" if by_macro else "f1_abusive"
        """One for all tables, so that no table mixes two."""
        models = {group.model for group in groups} | {system.model for system in self.external}
        self._namesakes = Counter(model.rpartition("/")[2] for model in models)
        self._dev_sets: dict[object, Sequence[int]] = {}
        self._cells: dict[tuple[tuple[str, ...], TestSet], ResultCell] = {}

    @cached_property
    def cells(self) -> list[ResultCell]:
        ours = [self.cell(group, test) for group in self.plan.groups for test in group.tests]
        others = (self.cell(system, test) for system in self.external for test in self.tests)
        return ours + [cell for cell in others if cell.scores]

    def cell(self, system: System, test: TestSet) -> ResultCell:
        """Also of a translation's original that the sweep does not list."""
        if (key := (system.identity, test)) not in self._cells:
            self._cells[key] = self._cell(system, test)
        return self._cells[key]

    def name(self, system: System) -> str:
        """Without its owner on the hub, where that is clear, and with an unusual head or recipe."""
        short = system.model.rpartition("/")[2]
        model = short if self._namesakes[short] == 1 else system.model
        head = "" if system.head in ("", LINEAR) else f" + {system.head}"
        recipe = "" if system.recipe in ("", PAPER) else f" ({system.recipe})"
        return model + head + recipe

    def name_with_mlm(self, system: System) -> str:
        mlm = f", {system.mlm} {system.mlm_language}" if system.parent else ""
        return self.name(system) + mlm

    def predictions(self, group: Group, steps: Sequence[Finetune]) -> Predictions:
        return Predictions(group, steps, self.folder.probabilities, self.dev_labels)

    def dev_labels(self, step: Finetune) -> Sequence[int]:
        if (key := (step.train_data, step.dev_data, step.folds, step.fold)) not in self._dev_sets:
            self._dev_sets[key] = train_and_dev(step, self.texts)[1].labels
        return self._dev_sets[key]

    def missing(self, *groups: Group) -> int:
        wanted = {
            s.key for g in groups for s in g.finetunes if s.point not in self.pruned[g.identity]
        }
        return sum(key not in self.dev for key in wanted)

    def awaited(self, *groups: Group) -> int:
        """The missing fine-tunes that have not failed, and wait for no step that has."""
        wanted = set()
        for group in groups:
            parents: list[Step] = [group.parent, group.parent.parent] if group.parent else []
            if any(map(self._has_failed, parents)):
                continue
            for point in group.points:
                first = point[0]
                if first.point in self.pruned[group.identity]:
                    continue
                if group.search.grace and self._has_failed(first):
                    continue
                wanted |= {
                    s.key for s in point if s.key not in self.dev and not self._has_failed(s)
                }
        return len(wanted)

    def _has_failed(self, step: Step) -> bool:
        return not self.folder.is_finished(step) and self.folder.failure(step) is not None

    def lead(self, cell: ResultCell, metric: str) -> float:
        """Points ahead of "always abusive"."""
        return cell.scores[metric].value - self.always_abusive(cell.test)[metric].value

    def _cell(self, system: System, test: TestSet) -> ResultCell:
        folder, labels = self.folder, self.labels(test)
        if isinstance(system, ExternalSystem):
            seeds: dict[int, Floats] = (
                {0: system.read(folder, test)} if system.has(folder, test) else {}
            )
            cuts = dict.fromkeys(seeds, THRESHOLD)
            return ResultCell(system, test, [], seeds, cuts, scored(labels, seeds), complete=True)
        winner, needed = self.winners[system.identity], {test, source_of(system, test) or test}
        steps = [s for s in winner if all(folder.has_predicted(s, one.name) for one in needed)]
        stored = {
            seed: self.predictions(system, some)
            for seed, some in by_seed_or_ensemble(system, steps).items()
        }
        seeds = {seed: predictions.probabilities(test) for seed, predictions in stored.items()}
        cuts = {seed: predictions.threshold(test) for seed, predictions in stored.items()}
        found = scored(labels, seeds, cuts.values())
        complete = not self.missing(system) and steps == winner
        return ResultCell(system, test, steps, seeds, cuts, found, complete, stored)

    def _labels(self, test: TestSet) -> np.ndarray:
        return np.array(self.texts(test.name).labels, dtype=bool)

    def _always_abusive(self, test: TestSet) -> dict[str, Score]:
        labels = self.labels(test)
        return scored(labels, {0: np.ones(len(labels))})


def is_one_class(flags: np.ndarray) -> bool:
    return bool(flags.all() or not flags.any())


def scored(
    labels: np.ndarray, seeds: dict[int, Floats], thresholds: Iterable[float] = ()
) -> dict[str, Score]:
    cuts, found = list(thresholds) or [THRESHOLD] * len(seeds), {}
    by_seed = [scores(labels, *answers) for answers in zip(seeds.values(), cuts, strict=True)]
    for metric in METRICS if seeds else ():
        values = [seed[metric] for seed in by_seed]
        spread = float(np.std(values, ddof=1)) if len(values) > 1 else np.nan
        resampled = bootstrap.resampled(metric, labels, list(seeds.values()), cuts)
        found[metric] = Score(fmean(values), *bootstrap.interval(resampled), spread, resampled)
    return found
