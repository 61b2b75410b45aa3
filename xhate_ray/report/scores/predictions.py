"""The stored probabilities of one run of a winner, and the policy that is fitted to them.

This module is handed dev labels, and has no way to a test set's.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from xhate_ray.data.benchmark import LabelledTexts, TestSet
from xhate_ray.planning.plans import Group
from xhate_ray.scoring import thresholds
from xhate_ray.scoring.decision_settings import SOURCE, DecisionSettings, FlagRate
from xhate_ray.scoring.metrics import THRESHOLD, Floats, Scored, flagged
from xhate_ray.scoring.offsets import low_tail
from xhate_ray.scoring.policy import Decisions, Judgement, Policy
from xhate_ray.steps import Step
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.few_shot import FewShot
from xhate_ray.steps.set_names import DEV


@dataclass(frozen=True)
class Predictions:
    group: Group
    steps: Sequence[Candidate]
    """These are one seed's folds, or all of an ensemble. Their probabilities are averaged."""
    read: Callable[[Step, str], Floats]
    read_kinds: Callable[[Step, str], Mapping[str, Floats]]
    dev_set: Callable[[Candidate], LabelledTexts]
    adapted: Sequence[FewShot] = ()
    """If `steps` were trained further on a few labels, these few-shot steps predict instead."""
    declined: bool = False
    """Whether all of `adapted` kept the first model, which then answers just as it did."""

    def decisions(self, test: TestSet) -> Decisions:
        return self.judgement(test).overall

    def judgement(self, test: TestSet) -> Judgement:
        return self.policy([test]).judge(self.scored(test), test.language)

    def scored(self, test: TestSet) -> Scored:
        """A few labels teach no kinds, so those are always the first model's."""
        return Scored(self.stored(test), self._mean_kinds(self.steps, test.name))

    def stored(self, *tests: TestSet) -> Floats:
        steps = self.adapted if self._has_learnt else self.steps
        return np.concatenate([self._mean(steps, test.name) for test in tests])

    def policy(self, tests: Sequence[TestSet]) -> Policy:
        """Return the policy for texts like these. Only offsets and flag rates read their texts.

        A few-shot run has its parent's policy, so that the two differ in their labels alone.
        """
        settings, trained = self.group.decision, self.group.train.languages
        if self._has_learnt and _has_own_threshold(settings):
            is_fixed = isinstance(settings.threshold, float)
            threshold = float(settings.threshold) if is_fixed else THRESHOLD
            return replace(self.policy_on_dev, threshold=threshold)
        policy = self.policy_on_dev
        languages = dict.fromkeys(test.language for test in tests)
        if settings.flag_rates:  # So an export knows the languages that keep the general threshold.
            general = dict.fromkeys([*trained, *languages], policy.threshold)
            policy = replace(policy, language_thresholds=general)
        for language in languages:
            own = [test for test in tests if test.language == language]
            if settings.offsets and (settings.rules > 1 or language not in trained):
                policy = policy.with_offset(language, self._zero_shot.stored(*own), self.low_tail)
            if flag_rate(self.group, own[0]) is not None:
                sizes = [len(self.stored(test)) for test in own]
                rate = float(np.average([self.rate(test) for test in own], weights=sizes))
                policy = policy.with_flag_rate(language, self.stored(*own), rate)
        return policy

    @cached_property
    def policy_on_dev(self) -> Policy:
        metric, probabilities = self.steps[0].metric, self.probabilities_on_dev
        settings = self.group.decision
        policy = Policy(settings.threshold_on_dev(metric, lambda: self.dev, probabilities))
        if kinds := self._mean_kinds(self.steps, DEV):
            return policy.with_kinds(Scored(probabilities, kinds), self.dev.labels, self.dev.kinds)
        return policy

    @cached_property
    def low_tail(self) -> float:
        return low_tail(self.probabilities_on_dev)

    @property
    def dev_flag_rate(self) -> float:
        return float(flagged(self.probabilities_on_dev, self.policy_on_dev.threshold).mean())

    @cached_property
    def why_target_is_unmet(self) -> str:
        """This is empty if dev shows that the target is met, or if there is no target."""
        target = self.group.decision.target
        if not target:
            return ""
        if lack := target.lack_in(self.dev.labels):
            return lack
        _, is_met = thresholds.meeting(target, self.dev.labels, self.probabilities_on_dev)
        return "" if is_met else f"no threshold has {target.phrase}"

    def rate(self, test: TestSet) -> float:
        """Return the share to flag of a test set that has a flag rate."""
        rate: float | str | None = flag_rate(self.group, test)
        if source := source_of(self.group, test):
            rate = float(self._zero_shot.decisions(source).flags.mean())
        elif rate == SOURCE:
            rate = self.dev_flag_rate
        assert isinstance(rate, float)
        return rate

    @property
    def dev(self) -> LabelledTexts:
        return LabelledTexts.joined([self.dev_set(steps[0]) for steps in self._folds])

    @cached_property
    def probabilities_on_dev(self) -> Floats:
        """With folds, each text's probability comes from the fold that held it out."""
        return np.concatenate([self._mean(steps, DEV) for steps in self._folds])

    @property
    def _has_learnt(self) -> bool:
        return bool(self.adapted) and not self.declined

    @cached_property
    def _zero_shot(self) -> Self:
        return replace(self, adapted=()) if self.adapted else self

    @property
    def _folds(self) -> list[list[Candidate]]:
        folds = sorted({step.fold for step in self.steps})
        return [[step for step in self.steps if step.fold == fold] for fold in folds]

    def _mean_kinds(self, steps: Sequence[Step], name: str) -> dict[str, Floats]:
        each = [self.read_kinds(step, name) for step in steps]
        return {kind: np.mean([one[kind] for one in each], axis=0) for kind in each[0]}

    def _mean(self, steps: Sequence[Step], name: str) -> Floats:
        mean: Floats = np.mean([self.read(step, name) for step in steps], axis=0)
        return mean


def _has_own_threshold(settings: DecisionSettings) -> bool:
    """Say whether a few-shot run needs no policy, as when it has met a target by itself."""
    return bool(settings.target) or settings.rules == 1


def flag_rate(group: Group, test: TestSet) -> FlagRate | None:
    return group.decision.flag_rate(test.language, test.language in group.train.languages)


def source_of(group: Group, test: TestSet) -> TestSet | None:
    """Return the set whose flag rate this one copies: its domain's in a training language."""
    if flag_rate(group, test) != SOURCE:
        return None
    sources = (
        other
        for other in (test.original_set, *group.tests)
        if other and other.domain == test.domain and other.language in group.train.languages
    )
    return next(sources, None)


def basis(group: Group, test: TestSet, shots: int = 0) -> str:
    """Say what a test set's threshold comes from."""
    settings = group.decision
    if shots and _has_own_threshold(settings):
        return f"{settings.target} on adapt" if settings.target else "fixed"
    if (rate := flag_rate(group, test)) is None:
        if settings.target:
            return f"{settings.target} on {DEV}"
        return DEV if settings.threshold == DEV else "fixed"
    if rate != SOURCE:
        return f"rate {rate:g}"
    return f"rate of {source.name if (source := source_of(group, test)) else DEV}"
