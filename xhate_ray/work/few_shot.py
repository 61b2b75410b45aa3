"""What both kinds of few-shot run do with an adapt set: sample, cross-validate, meet a target."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from scipy.special import expit

from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.scoring import thresholds
from xhate_ray.scoring.metrics import Floats
from xhate_ray.scoring.offsets import logits_of
from xhate_ray.scoring.targets import Target
from xhate_ray.steps.few_shot import FOLDS, FewShot
from xhate_ray.store.folder import WEIGHTS, write_probabilities
from xhate_ray.work import Work


class Learnt(Protocol):
    def logits(self, texts: Sequence[str]) -> Floats: ...

    def shift(self, by: float) -> None:
        """Lower every logit."""

    def save(self, path: Path) -> None: ...


Learn = Callable[[LabelledTexts], Learnt]


def learn_and_predict(step: FewShot, work: Work, target: Path, learn: Learn) -> None:
    data, goal = work.folder.texts(step.data.name), Target.read(step.target)

    def from_sample(available: LabelledTexts) -> Learnt:
        sample = samples.drawn(available, step.shots, step.draw)
        shift = _shift_to_meet(goal, sample, learn) if goal else 0
        learnt = learn(sample)
        learnt.shift(shift)
        return learnt

    if step.cross_validated:
        write_probabilities(target, step.data.name, _out_of_fold(data, from_sample, step.draw))
        return
    learnt = from_sample(data)
    for name in work.order.job.tests:
        write_probabilities(target, name, expit(learnt.logits(work.folder.texts(name).texts)))
    if step.keeps_weights and work.order.job.action != "predict":
        learnt.save(target / WEIGHTS)


def _out_of_fold(data: LabelledTexts, learn: Learn, seed: int) -> Floats:
    """Each text's probability, from a model that has not seen its label."""
    logits = np.empty(len(data.texts))
    for held in samples.folds_of(data, FOLDS, seed):
        others = np.setdiff1d(np.arange(len(logits)), held).tolist()
        logits[held] = learn(data.rows(others)).logits(data.rows(held).texts)
    probabilities: Floats = expit(logits)
    return probabilities


def _shift_to_meet(goal: Target, sample: LabelledTexts, learn: Learn) -> float:
    """On the texts that a model has learnt from, any target would seem to be met."""
    if min(sample.labels.count(0), sample.labels.count(1)) < 2:
        return 0
    threshold, _ = thresholds.meeting(goal, sample.labels, _out_of_fold(sample, learn, seed=1))
    return float(logits_of(threshold))
