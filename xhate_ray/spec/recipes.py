"""What a resolved experiment's recipe is called, how it trains, and how it flags."""

from dataclasses import replace
from typing import Any

from xhate_ray.scoring.targets import Target
from xhate_ray.scoring.threshold_rule import ThresholdRule, read_flag_rate
from xhate_ray.setting_types import HALF
from xhate_ray.spec.experiment import QUICK, Experiment
from xhate_ray.spec.training_settings import TRAINING_SETTINGS
from xhate_ray.steps.training_options import TrainingOptions

_OF_QUICK = ("layer", "prompt", "max_texts", "offsets")
_OF_FINE_TUNING = (
    *("mlm", "head", "lr", "dropout", "batch_size", "seeds", "search", "trials", "prune"),
    *("eval_every", "patience", "max_evaluations", "epochs", "folds", "ensemble"),
    *TRAINING_SETTINGS,
)


def unused_settings(experiment: Experiment) -> list[str]:
    """Those that depart from their defaults, and mean nothing to its recipe."""
    others = _OF_FINE_TUNING if experiment.recipe == QUICK else _OF_QUICK
    stated, plain = experiment.model_fields_set, Experiment(recipe=experiment.recipe)
    return [x for x in others if x in stated and getattr(experiment, x) != getattr(plain, x)]


def recipe_name(experiment: Experiment) -> str:
    """With each setting that departs from it, such as `paper+ensemble+threshold=dev`."""
    plain, parts = Experiment(recipe=experiment.recipe), [str(experiment.recipe)]
    own = ("layer", "offsets") if experiment.recipe == QUICK else (*TRAINING_SETTINGS, "ensemble")
    for name in (*own, "threshold", "flag_rate"):
        value, usual = getattr(experiment, name), getattr(plain, name)
        if name == "freeze_embeddings":  # It goes without saying wherever layers are frozen.
            usual = bool(experiment.freeze_layers)
        if value != usual:
            parts.append(_spelled(name, value))
    return "+".join(parts)


def training_options(experiment: Experiment, layers: int | None) -> TrainingOptions:
    """For a model of that depth, which a plan before the first run does not know."""
    values = {name: getattr(experiment, name) for name in TRAINING_SETTINGS}
    if experiment.freeze_layers == HALF:
        values["freeze_layers"] = (layers or 0) // 2
    return TrainingOptions(**values)


def threshold_rule(experiment: Experiment) -> ThresholdRule:
    rates = tuple(map(read_flag_rate, experiment.flag_rate))
    threshold, target = experiment.threshold, Target.read(str(experiment.threshold))
    if target and target.metric == "precision" and experiment.abuse_rate:
        threshold = str(replace(target, abuse_rate=experiment.abuse_rate))
    if experiment.recipe == QUICK:
        return ThresholdRule(threshold, rates, offsets=experiment.offsets)
    return ThresholdRule(threshold, rates, experiment.ensemble)


def _spelled(name: str, value: Any) -> str:
    if not value:
        return f"no_{name}"
    if value is True:
        return name
    if Target.read(str(value)):
        return str(value)
    return f"{name}={','.join(value) if isinstance(value, tuple) else value}"
