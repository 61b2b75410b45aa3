"""Each group's winner, and its cells."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from statistics import fmean

import numpy as np

from xhate_ray.data.benchmark import Benchmark, LabelledTexts, TestSet
from xhate_ray.data.splits import keeps_near_duplicates_together, train_and_dev
from xhate_ray.planning import selection
from xhate_ray.planning.few_shot import descendants, few_shot_steps, whole_runs
from xhate_ray.planning.plans import Group, Plan
from xhate_ray.report.scores.cells import ZERO_SHOT, ResultCell, Run, Sample, System
from xhate_ray.report.scores.intervals import Score
from xhate_ray.report.scores.predictions import Predictions, source_of
from xhate_ray.report.scores.sources import Sources
from xhate_ray.scoring.metrics import (
    ALWAYS_ABUSIVE,
    BY_COIN_TOSS,
    THRESHOLD,
    constant_probabilities,
    only_metric,
    trivial_answer,
    trivial_name,
)
from xhate_ray.scoring.policy import Decisions
from xhate_ray.steps import MainMetric, Step
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.few_shot import FewShot
from xhate_ray.store import preferences
from xhate_ray.store.external import ExternalSystem, external_systems
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.records import Record

OVERLAP_AT_MOST = 0.01
"""A score enters no mean if more than this share of its test texts was in the training data."""


class Results:
    def __init__(self, folder: ResultsFolder, table_metric: str | None = None) -> None:
        self.folder = folder
        self.sweep = folder.sweep()
        self.plan = Plan(self.sweep.groups)
        groups = self.plan.groups
        self.texts = cache(folder.texts)
        self.labels = cache(self._labels)
        self._constant = cache(self._constant_answer)
        self.abuse_rate = preferences.abuse_rate(folder)
        self.records = {s.key: folder.record(s) for s in folder.finished(self.plan.candidates)}
        self.dev = {key: record.dev_score for key, record in self.records.items()}
        self.pruned = {group.identity: folder.pruned(group) for group in groups}
        self.winners = {group.identity: selection.winner(group, self.dev) for group in groups}
        self.tests = list(dict.fromkeys(test for group in groups for test in group.tests))
        self.external = external_systems(folder)
        self.sources = Sources(folder, self.texts)
        self.overlap = cache(self._overlap)
        by_macro = all(group.candidates[0].metric == "f1_macro" for group in groups)
        self.metric: MainMetric = "f1_macro" if by_macro else "f1_abusive"
        """The answer for each language is given in this F1, like the one that chose the winners."""
        self.table_metric = table_metric or self.metric
        """All tables use this one metric, so that no table mixes two."""
        self.trivial_name, self.table_trivial = map(trivial_name, (self.metric, self.table_metric))
        models = {group.model for group in groups} | {system.model for system in self.external}
        self._namesakes = Counter(model.rpartition("/")[2] for model in models)
        self._dev_sets: dict[object, LabelledTexts] = {}
        self._cells: dict[object, ResultCell] = {}
        self._predictions: dict[object, Predictions] = {}

    @cached_property
    def cells(self) -> list[ResultCell]:
        """Every cell, by system, test set and number of labels."""
        ours = [
            cell
            for group in self.plan.groups
            for test in group.tests
            for cell in self.by_labels(group, test)
        ]
        others = (self.cell(system, test) for system in self.external for test in self.tests)
        return ours + [cell for cell in others if cell.runs]

    @cached_property
    def zero_shot(self) -> list[ResultCell]:
        return [cell for cell in self.cells if not cell.shots]

    @cached_property
    def few_shot_records(self) -> dict[FewShot, Record]:
        """The finished few-shot steps whose adapt file has not changed since."""
        versions, records = self.folder.pins().data, self.folder.records_of(FewShot).items()
        return {step: one for step, one in records if versions.get(step.adapt) == step.data.version}

    @cached_property
    def few_shot_steps(self) -> list[FewShot]:
        return list(self.few_shot_records)

    @cached_property
    def benchmarks(self) -> dict[str, Benchmark]:
        """Each domain's benchmark, which is empty if the domain is the user's own."""
        domains = [test.domain for test in self.tests]
        domains += [domain for group in self.plan.groups for domain in group.train.domains]
        return {domain: self.sources.benchmark(domain) for domain in domains}

    def by_labels(self, group: Group, test: TestSet) -> list[ResultCell]:
        """Return the zero-shot cell, and then one for each sample that a whole run has learnt."""
        later = (self.cell(group, test, sample) for sample in sorted(self._adapted(group, test)))
        return [self.cell(group, test), *(cell for cell in later if cell.runs)]

    def cell(self, system: System, test: TestSet, sample: Sample = ZERO_SHOT) -> ResultCell:
        """Return a system's cell on a test set, which may be an original that the sweep omits."""
        if (key := (system.identity, test, sample)) not in self._cells:
            if isinstance(system, ExternalSystem):
                self._cells[key] = self._external_cell(system, test)
            else:
                self._cells[key] = self._cell(system, test, sample)
        return self._cells[key]

    def with_f1(self, cells: Iterable[ResultCell]) -> list[ResultCell]:
        """Return the cells whose test sets hold both classes."""
        return [cell for cell in cells if not only_metric(cell.labels)]

    def overlaps(self, cell: ResultCell) -> bool:
        """Say whether the model has seen so many test texts that its score is not to be trusted."""
        return (self.overlap(cell) or 0) > OVERLAP_AT_MOST * len(cell.labels)

    def _overlap(self, cell: ResultCell) -> int | None:
        """Count the test texts that a cell's model has seen, or return None if that is unknown."""
        scored = self.sources.scored(cell.test.name)
        if (seen := cell.learnt.seen(scored)) is None:
            return None
        if cell.is_cross_validated and not keeps_near_duplicates_together(cell.steps[0].split):
            seen = seen | scored.near_duplicates
        return int(seen.sum())

    def may_enter_a_mean(self, *cells: ResultCell) -> bool:
        """Say whether each cell has an F1, on test texts that its model has not met."""
        return all(c.runs and not only_metric(c.labels) and not self.overlaps(c) for c in cells)

    def for_means(self, cells: Iterable[ResultCell]) -> list[ResultCell]:
        return [cell for cell in cells if self.may_enter_a_mean(cell)]

    def name(self, system: System) -> str:
        """Return the model's name, without its owner if that is clear, plus any head or recipe."""
        short = system.model.rpartition("/")[2]
        model = short if self._namesakes[short] == 1 else system.model
        head = f" + {system.head}" if system.unusual_head else ""
        recipe = f" ({system.recipe})" if system.unusual_recipe else ""
        return model + head + recipe

    def full_name(self, system: System) -> str:
        """Return a set-up's whole name: its model, its MLM run and its training set."""
        mlm = f", MLM {system.mlm} {system.mlm_language}" if system.parent else ""
        is_known = system.train.name != ExternalSystem.UNKNOWN_TRAINING
        return self.name(system) + mlm + (f", trained on {system.train.name}" if is_known else "")

    def predictions(
        self, group: Group, steps: Sequence[Candidate], adapted: Sequence[FewShot] = ()
    ) -> Predictions:
        """Return these steps' predictions. They are cached, so that the rule is fitted once."""
        key = group.identity, *(step.key for step in (*steps, *adapted))
        readers, declined = (
            (self.folder.probabilities, self.folder.kinds),
            self.have_declined(adapted),
        )
        made = Predictions(group, steps, *readers, self.dev_set, adapted, declined)
        return self._predictions.setdefault(key, made)

    def have_declined(self, steps: Sequence[FewShot]) -> bool:
        """Say whether they all kept their parents. In cross-validation only some folds may have."""
        return all(
            self.few_shot_records[step].adaptation.declined and not step.cross_validated
            for step in steps
        )

    def dev_set(self, step: Candidate) -> LabelledTexts:
        sampled = tuple(step.samplings)
        split = step.folds, step.fold, step.split, step.dev_texts_of_a_source
        key = step.train_data, step.dev_data, split, sampled
        if key not in self._dev_sets:
            self._dev_sets[key] = train_and_dev(step, self.texts)[1]
        return self._dev_sets[key]

    def dev_score(self, steps: Iterable[Candidate]) -> float:
        return fmean(self.dev[step.key] for step in steps)

    def missing(self, *groups: Group) -> int:
        wanted = {
            s.key for g in groups for s in g.candidates if s.point not in self.pruned[g.identity]
        }
        return sum(key not in self.dev for key in wanted)

    def awaited(self, *groups: Group) -> int:
        """Count the missing candidates that have not failed, and depend on no failed step."""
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

    def always_abusive(self, test: TestSet) -> dict[str, Score]:
        return self._constant(test, ALWAYS_ABUSIVE)

    def trivial(self, test: TestSet, metric: str) -> tuple[str, Score]:
        """Return the best answer that never reads the text, and its score."""
        answer = trivial_answer(self.labels(test), metric)
        return answer, self._constant(test, answer)[metric]

    def lead(self, cell: ResultCell, metric: str) -> float:
        """Return by how many points a cell is better than the trivial answer."""
        value = cell.scores[metric].value
        if metric in BY_COIN_TOSS:
            return 50 - value if metric == "fpr" else value - 50
        return value - self.trivial(cell.test, metric)[1].value

    def _cell(self, group: Group, test: TestSet, sample: Sample) -> ResultCell:
        steps = self._having_predicted(group, test)
        complete = not self.missing(group) and steps == self.winners[group.identity]
        by_seed = selection.by_seed_or_ensemble(group, steps)
        members: dict[tuple[int, int], list[FewShot]] = {(seed, 0): [] for seed in by_seed}
        if sample.shots:
            finished = self._adapted(group, test)[sample]
            members = whole_runs(group, steps, finished)
            for step, tests in few_shot_steps(group, steps).items():
                if (step.adapt, step.shots) == sample and test.name in tests:
                    complete &= step in finished
        predictions = {
            Run(seed, draw): self.predictions(group, by_seed[seed], adapted)
            for (seed, draw), adapted in members.items()
        }
        judgements = {run: one.judgement(test) for run, one in predictions.items()}
        adapt_sets = [sample.adapt] if sample.shots and sample.adapt != test.name else []
        return ResultCell(
            group,
            test,
            self.labels(test),
            {run: one.overall for run, one in judgements.items()},
            steps,
            complete,
            self.abuse_rate,
            predictions,
            judgements,
            **sample._asdict(),
            learnt=self.sources.learnt(group, adapt_sets),
        )

    def _external_cell(self, system: ExternalSystem, test: TestSet) -> ResultCell:
        runs = {}
        if system.has(self.folder, test):
            runs[Run(0)] = Decisions(system.read(self.folder, test), system.threshold_for(test))
        labels, learnt = self.labels(test), self.sources.learnt(system)
        return ResultCell(system, test, labels, runs, abuse_rate=self.abuse_rate, learnt=learnt)

    def _having_predicted(self, group: Group, test: TestSet) -> list[Candidate]:
        """Return the winner's steps that have the probabilities which this set's flags need."""
        names = {test.name, (source_of(group, test) or test).name}
        winner, folder = self.winners[group.identity], self.folder
        return [step for step in winner if all(folder.has_predicted(step, x) for x in names)]

    def _adapted(self, group: Group, test: TestSet) -> dict[Sample, list[FewShot]]:
        """Return the winner's few-shot steps that have predicted this set, of any earlier run."""
        found: dict[Sample, list[FewShot]] = {}
        for step in descendants(group, self.cell(group, test).steps, self.few_shot_steps):
            if step.adapt.language == test.language and self.folder.has_predicted(step, test.name):
                found.setdefault(Sample(step.adapt, step.shots), []).append(step)
        return found

    def _labels(self, test: TestSet) -> np.ndarray:
        return np.array(self.texts(test.name).labels, dtype=bool)

    def _constant_answer(self, test: TestSet, answer: str) -> dict[str, Score]:
        labels = self.labels(test)
        runs = {Run(0): Decisions(constant_probabilities(answer, len(labels)), THRESHOLD)}
        cell = ResultCell(self.plan.groups[0], test, labels, runs, abuse_rate=self.abuse_rate)
        # Unlike a model, it is known never to give the other answer.
        return {name: Score(one.value, one.resampled) for name, one in cell.scores.items()}
