"""What a resolved experiment's recipe is called, how it trains, and how it flags."""

from typing import Any

from xhate_ray.scoring.threshold_rule import ThresholdRule, read_flag_rate
from xhate_ray.setting_types import HALF
from xhate_ray.spec.experiment import Experiment
from xhate_ray.spec.training_settings import TRAINING_SETTINGS
from xhate_ray.steps.training_options import TrainingOptions


def recipe_name(experiment: Experiment) -> str:
    """With each setting that departs from it, such as `paper+ensemble+threshold=dev`."""
    plain, parts = Experiment(recipe=experiment.recipe), [str(experiment.recipe)]
    for name in (*TRAINING_SETTINGS, "ensemble", "threshold", "flag_rate"):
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
    return ThresholdRule(experiment.threshold, rates, experiment.ensemble)


def _spelled(name: str, value: Any) -> str:
    if not value:
        return f"no_{name}"
    if value is True:
        return name
    return f"{name}={','.join(value) if isinstance(value, tuple) else value}"
