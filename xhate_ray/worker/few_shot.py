"""Teach a step's parent with a sample of labels, unless that would make it worse."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.special import expit

from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.splits import spelling_of, train_and_dev
from xhate_ray.recipes.parts import Learner, Learning, Model
from xhate_ray.scoring import harm, thresholds
from xhate_ray.scoring.decision_settings import DecisionSettings
from xhate_ray.scoring.metrics import Floats, flagged
from xhate_ray.scoring.offsets import logits_of, low_tail
from xhate_ray.scoring.policy import Policy
from xhate_ray.scoring.targets import Target
from xhate_ray.steps.few_shot import FOLDS, FewShot
from xhate_ray.steps.set_names import DEV
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.work.context import Work
from xhate_ray.work.facts import Adaptation, Facts


def run(step: Learning, work: Work, folder: ResultsFolder, keeps_weights: bool) -> Facts:
    data = folder.texts(step.adapt)
    with step.learner(work) as learner:
        adapter = Adapter(step, folder, learner)
        if step.cross_validated:
            work.store(step.adapt, expit(out_of_fold(step, data, adapter.adapted, step.draw)))
            return adapter.facts
        model = adapter.adapted(data)
        work.predict_tests(lambda texts: expit(model.logits(texts)))
        if keeps_weights:
            model.save(work.weights_file)
    return adapter.facts


def predict(step: Learning, work: Work, folder: ResultsFolder) -> None:
    if folder.has_weights(step):
        with step.learner(work) as learner:
            model = learner.load(folder.weights(step))
            work.predict_tests(lambda texts: expit(model.logits(texts)))
    else:  # The same seed trains the same model again.
        run(step, work, folder, keeps_weights=False)
        folder.staging(step).clear()


class Adapter:
    def __init__(self, step: FewShot, folder: ResultsFolder, learner: Learner) -> None:
        self._step, self._learner, self._target = step, learner, Target.read(step.target)
        self._load_parent = partial(learner.load, folder.weights(step.parent))
        self._adaptation, self._facts = Adaptation(), Facts()
        parent, on_dev = step.parent, folder.probabilities(step.parent, DEV)
        threshold = DecisionSettings(step.threshold).threshold_on_dev(
            parent.metric, lambda: train_and_dev(parent, folder.texts)[1], on_dev
        )
        self._dev_flag_rate, policy = float(flagged(on_dev, threshold).mean()), Policy(threshold)
        if step.offsets:
            logits = self._load_parent().logits(folder.texts(step.adapt).texts)
            policy = policy.with_offset(step.adapt.language, expit(logits), low_tail(on_dev))
        # Learning starts from the parent as it decides: with its offset, and at its threshold.
        self._shift = policy.offsets.get(step.adapt.language, 0) + float(logits_of(threshold))

    @property
    def facts(self) -> Facts:
        facts = self._facts.copy()
        facts["adaptation"] = self._adaptation
        return facts

    def adapted(self, available: LabelledTexts) -> Model:
        """Return a model that decides at 0.5 if there is a target, or else by its parent's rule."""
        sample = samples.drawn(available, self._step.shots, self._step.draw)
        learn = partial(self._learner.learn, shift=self._shift)
        held_out = cache(lambda: out_of_fold(self._step, sample, learn, seed=1))
        flags = self._load_parent().logits(sample.texts) >= self._shift
        is_selected = harm.looks_selected(flags, self._dev_flag_rate)

        reason = harm.why_too_few(sample.labels)
        if is_selected and not reason:
            reason = harm.why_no_gain_is_shown(sample.labels, flags, held_out() >= 0)
        if reason:
            self._adaptation = replace(self._adaptation, declined=reason)
            model = self._load_parent()
            model.shift(self._shift if self._target else 0)
            return model

        shift = -self._shift
        if self._target:
            shift = self._shift_to_meet(self._target, sample, held_out, is_selected)
        model = learn(sample)
        model.shift(shift)
        self._facts = model.facts
        return model

    def _shift_to_meet(
        self,
        target: Target,
        sample: LabelledTexts,
        held_out: Callable[[], Floats],
        is_selected: bool,
    ) -> float:
        """Held-out logits place the threshold, since on learnt texts any target seems to be met."""
        lack = target.lack_in(sample.labels)
        if is_selected:
            lack = f"texts from one side of the threshold cannot show {target.phrase}"
        if lack:
            self._adaptation = replace(self._adaptation, target_unmet=lack)
            return 0
        threshold, is_met = thresholds.meeting(target, sample.labels, expit(held_out()))
        if not is_met:
            reason = f"no threshold has {target.phrase}, so the nearest is used"
            self._adaptation = replace(self._adaptation, target_unmet=reason)
        return float(logits_of(threshold))


def out_of_fold(
    step: FewShot, data: LabelledTexts, learn: Callable[[LabelledTexts], Model], seed: int
) -> Floats:
    """Return each text's logit, from a model that has not seen its label."""
    logits = np.empty(len(data.texts))
    for held in samples.folds_of(data, FOLDS, seed, spelling_of(step.parent.split)):
        others = np.setdiff1d(np.arange(len(logits)), held).tolist()
        logits[held] = learn(data.rows(others)).logits(data.rows(held).texts)
    return logits
