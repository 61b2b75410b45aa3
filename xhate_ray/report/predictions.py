"""The stored predictions of one seed of a winner, or of its ensemble, and their thresholds.

This is handed dev labels, and has no way to a test set's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xhate_ray.data.benchmark import TestSet
from xhate_ray.planning.plans import Group
from xhate_ray.scoring import thresholds
from xhate_ray.scoring.metrics import Floats, flagged
from xhate_ray.scoring.threshold_rule import SOURCE, FlagRate
from xhate_ray.steps.finetune import Finetune
from xhate_ray.store.folder import DEV

ENSEMBLE = -1  # In the place of a seed.


@dataclass(frozen=True)
class Predictions:
    group: Group
    steps: Sequence[Finetune]
    """Their probabilities are averaged."""
    read: Callable[[Finetune, str], Floats]
    dev_labels: Callable[[Finetune], Sequence[int]]

    def probabilities(self, test: TestSet) -> Floats:
        return self._mean(self.steps, test.name)

    @cached_property
    def general_threshold(self) -> float:
        if (threshold := self.group.threshold_rule.threshold) != "dev":
            return threshold
        metric = self.steps[0].metric
        return thresholds.best_scoring(metric, self.labels_on_dev, self.probabilities_on_dev)

    def threshold(self, *tests: TestSet) -> float:
        """One for test sets of one language. Only a flag rate reads their texts."""
        if flag_rate(self.group, tests[0]) is None:
            return self.general_threshold
        found = [self.probabilities(test) for test in tests]
        rate = np.average([self.rate(test) for test in tests], weights=[*map(len, found)])
        return thresholds.flagging(float(rate), np.concatenate(found))

    def rate(self, test: TestSet) -> float:
        """The share to flag, of a set that has a flag rate."""
        if (rate := flag_rate(self.group, test)) != SOURCE:
            assert rate is not None
            return rate
        if source := source_of(self.group, test):
            return float(flagged(self.probabilities(source), self.threshold(source)).mean())
        return self.rate_on_dev

    @property
    def rate_on_dev(self) -> float:
        return float(flagged(self.probabilities_on_dev, self.general_threshold).mean())

    @property
    def labels_on_dev(self) -> np.ndarray:
        return np.concatenate([self.dev_labels(steps[0]) for steps in self._folds])

    @cached_property
    def probabilities_on_dev(self) -> Floats:
        """With folds, each text's comes from the fold that held it out."""
        return np.concatenate([self._mean(steps, DEV) for steps in self._folds])

    @property
    def _folds(self) -> list[list[Finetune]]:
        folds = sorted({step.fold for step in self.steps})
        return [[step for step in self.steps if step.fold == fold] for fold in folds]

    def _mean(self, steps: Sequence[Finetune], name: str) -> Floats:
        mean: Floats = np.mean([self.read(step, name) for step in steps], axis=0)
        return mean


def by_seed_or_ensemble(group: Group, steps: Sequence[Finetune]) -> dict[int, list[Finetune]]:
    """By seed, or all as one `ENSEMBLE`."""
    seeds = dict.fromkeys(step.seed for step in steps)
    if group.threshold_rule.ensemble and len(seeds) > 1:
        return {ENSEMBLE: list(steps)}
    return {seed: [step for step in steps if step.seed == seed] for seed in seeds}


def flag_rate(group: Group, test: TestSet) -> FlagRate | None:
    return group.threshold_rule.flag_rate(test.language, test.language in group.train.languages)


def source_of(group: Group, test: TestSet) -> TestSet | None:
    """The set whose flag rate this one copies: of its domain, in a language of training."""
    if flag_rate(group, test) != SOURCE:
        return None
    at_home = (
        other
        for other in (test.original_set, *group.tests)
        if other and other.domain == test.domain and other.language in group.train.languages
    )
    return next(at_home, None)


def basis(group: Group, test: TestSet) -> str:
    """What a set's threshold comes from."""
    if (rate := flag_rate(group, test)) is None:
        return "dev" if group.threshold_rule.threshold == "dev" else "fixed"
    if rate != SOURCE:
        return f"rate {rate:g}"
    return f"rate of {source.name if (source := source_of(group, test)) else DEV}"
