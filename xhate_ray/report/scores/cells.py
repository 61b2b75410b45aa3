"""One system's decisions on one test set, and their scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from xhate_ray.data.benchmark import TestSet
from xhate_ray.data.learnt import Learnt
from xhate_ray.planning.plans import Group
from xhate_ray.planning.selection import ENSEMBLE
from xhate_ray.report.scores import bootstrap
from xhate_ray.report.scores.intervals import FEWEST_SEEDS, Score, Z, share_of, spread
from xhate_ray.report.scores.predictions import Predictions, flag_rate
from xhate_ray.scoring.metrics import (
    BY_RANKS,
    only_metric,
    outcomes,
    scores,
    weighted_scores,
)
from xhate_ray.scoring.policy import Decisions, Judgement
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.set_names import SetName
from xhate_ray.store.external import ExternalSystem

System = Group | ExternalSystem


class Run(NamedTuple):
    seed: int
    draw: int = 0
    """The draw numbers the few-shot sample that the run has learnt. It is 0 for zero-shot."""


class Sample(NamedTuple):
    """How many labels of a new language a system has learnt, and from which set."""

    adapt: str = ""
    shots: int = 0


ZERO_SHOT = Sample()


@dataclass(frozen=True, eq=False)
class ResultCell:
    system: System
    test: TestSet
    labels: np.ndarray
    runs: dict[Run, Decisions]
    """A seed's probabilities are the mean over its folds. An ensemble stands as one seed."""
    steps: Sequence[Candidate] = ()
    """The winning point's steps that have predicted this set."""
    complete: bool = True
    """A cell is incomplete while a step that could change it is missing."""
    abuse_rate: float | None = None
    predictions: dict[Run, Predictions] = field(default_factory=dict)
    judgements: dict[Run, Judgement] = field(default_factory=dict)
    """These have each run's decisions on the kinds of abuse too."""
    shots: int = 0
    adapt: str = ""
    """The few-shot labels come from the set of this name."""
    learnt: Learnt = field(default_factory=Learnt)
    """Where the cell is cross-validated, this leaves out its own test set."""

    @cached_property
    def by_run(self) -> dict[Run, dict[str, float]]:
        return {run: self.scores_of(decisions) for run, decisions in self.runs.items()}

    @cached_property
    def scores(self) -> dict[str, Score]:
        """The scores that are defined on its test set. There are none until it has a run."""
        if not self.runs:
            return {}
        probabilities, thresholds = zip(*self.runs.values(), strict=True)
        if only := only_metric(self.labels):
            # The interval stays Wilson's. The resamples serve paired comparisons.
            resampled = bootstrap.resampled(self.labels, probabilities, thresholds, metrics=[only])
            return {only: replace(self.share(abusive=only == "recall"), resampled=resampled[only])}
        resampled = bootstrap.resampled(self.labels, probabilities, thresholds, self.abuse_rate)
        smaller = [self.scores_of(decisions) for decisions in self.without_each_seed]
        found = {}
        for metric, values in resampled.items():
            by_run = [one[metric] for one in self.by_run.values()]
            runs = spread(by_run, [one[metric] for one in smaller])
            found[metric] = Score(fmean(by_run), values, (runs,))
            if np.ptp(values) < 1e-9:
                found[metric] = replace(found[metric], over_texts=self._beyond_resampling(metric))
        return found

    def scores_of(self, decisions: Decisions) -> dict[str, float]:
        return scores(self.labels, *decisions, self.abuse_rate)

    def share(self, abusive: bool, among: np.ndarray | None = None) -> Score:
        """Return the flagged share of one class: the recall, or the false-positive rate."""
        rows = self.labels == abusive if among is None else among & (self.labels == abusive)
        by_run = [100 * decisions.flags[rows].mean() for decisions in self.runs.values()]
        smaller = [100 * decisions.flags[rows].mean() for decisions in self.without_each_seed]
        return share_of(by_run, rows.sum(), smaller)

    @cached_property
    def smaller_ensembles(self) -> list[Predictions]:
        """The ensembles that each leave out one seed. A cell that is no ensemble has none."""
        if not (whole := self.predictions.get(Run(ENSEMBLE))):
            return []
        return [
            replace(whole, steps=[step for step in whole.steps if step.seed != seed])
            for seed in dict.fromkeys(step.seed for step in whole.steps)
        ]

    @cached_property
    def without_each_seed(self) -> list[Decisions]:
        return [ensemble.decisions(self.test) for ensemble in self.smaller_ensembles]

    def _beyond_resampling(self, metric: str) -> tuple[float, float]:
        """Return an interval for a score that no resample changes.

        An outcome that the set lacks is in no resample, yet about four cases of it are plausible.
        """
        first = next(iter(self.runs.values()))
        found = [fmean(run[metric] for run in self.by_run.values())]
        if metric in BY_RANKS:
            return found[0], found[0]
        # One text for each outcome, weighted by how often that occurs.
        labels, flags = np.array([1, 0, 1, 0]), np.array([1, 1, 0, 0])
        counts = outcomes(self.labels, first.flags).sum(axis=1)
        for unseen in np.flatnonzero(counts == 0):
            weights = np.where(np.arange(len(counts)) == unseen, Z**2, counts)[:, None]
            scored = weighted_scores(labels, flags, weights, abuse_rate=self.abuse_rate)
            found.append(scored[metric][0])
        return min(found), max(found)

    def seed_sd(self, metric: str) -> float:
        """Return a score's standard deviation over seeds or draws, or NaN for a single run."""
        values = [run[metric] for run in self.by_run.values()]
        return stdev(values) if len(values) > 1 and not np.isnan(values).any() else math.nan

    @property
    def group(self) -> Group:
        """The cell's system as a group. An external system's cell has none."""
        assert isinstance(self.system, Group)
        return self.system

    @property
    def seeds(self) -> int:
        return len({step.seed for step in self.steps}) or 1

    @property
    def is_ensemble(self) -> bool:
        return any(run.seed == ENSEMBLE for run in self.runs)

    @property
    def is_deterministic(self) -> bool:
        """Whether no seed affects the result. An external system is fixed, so none does."""
        return all(step.is_deterministic for step in self.steps)

    @property
    def covers_seeds(self) -> bool:
        """Whether its intervals cover the randomness of training, as well as the test texts."""
        return self.is_deterministic or bool(self.without_each_seed) or self._separate_seeds > 1

    @property
    def allows_verdict(self) -> bool:
        return self.is_deterministic or (self.covers_seeds and self.seeds >= FEWEST_SEEDS)

    @property
    def _separate_seeds(self) -> int:
        return len({run.seed for run in self.runs})

    @property
    def threshold(self) -> float:
        return fmean(decisions.threshold for decisions in self.runs.values())

    @cached_property
    def offset(self) -> float | None:
        """The mean offset that was applied to the test language, or None if there was none."""
        found = [
            one.policy([self.test]).offsets.get(self.test.language)
            for one in self.predictions.values()
        ]
        applied = [offset for offset in found if offset is not None]
        return fmean(applied) if applied else None

    @property
    def source_of_labels(self) -> str:
        """The domain of its few-shot labels, or "" if that is the test set's domain."""
        domain = SetName(self.adapt).domain
        return "" if domain == self.test.domain else domain

    @property
    def is_cross_validated(self) -> bool:
        return self.adapt == self.test.name

    @property
    def in_training_language(self) -> bool:
        return self.test.language in self.learnt.languages

    @property
    def in_new_language(self) -> bool:
        """Whether the language is known to be new to it. A cell may be neither this nor that."""
        return self.learnt.lacks_language(self.test.language)

    @property
    def in_domain(self) -> bool:
        return self.test.domain in self.learnt.domains

    @property
    def why_not_independent(self) -> str:
        return self.learnt.why_not_independent(self.test.domain)

    @property
    def fits_its_mlm(self) -> bool:
        """Whether the model had no intermediate MLM, or had it in the test set's language."""
        return self.system.mlm_language in ("", self.test.language)

    @property
    def one_class(self) -> bool:
        return any(is_one_class(decisions.flags) for decisions in self.runs.values())

    @property
    def has_flag_rate(self) -> bool:
        is_zero_shot = bool(self.predictions) and not self.shots
        return is_zero_shot and flag_rate(self.group, self.test) is not None

    @property
    def reads_test_texts(self) -> bool:
        """Whether its threshold or offset was fitted on the unlabelled test texts."""
        return self.has_flag_rate or self.offset is not None


def is_one_class(flags: np.ndarray) -> bool:
    return bool(flags.all() or not flags.any())
