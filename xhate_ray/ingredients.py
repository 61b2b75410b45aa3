"""An experiment's recipe, with the ingredients that the user has changed."""

from dataclasses import dataclass, fields
from typing import Any

from xhate_ray.decisions import Decision, read_flag_rate
from xhate_ray.experiment import Experiment
from xhate_ray.steps import Regimen

_OF_TRAINING = tuple(field.name for field in fields(Regimen))
_ALL = (*_OF_TRAINING, "ensemble", "threshold", "flag_rate")


@dataclass(frozen=True)
class Recipe:
    name: str
    """Such as `robust` or `paper+ensemble+threshold=dev`."""
    regimen: Regimen
    decision: Decision


def recipe_of(experiment: Experiment) -> Recipe:
    shipped = Experiment.load(experiment.recipe)
    values = {name: getattr(shipped, name) for name in _ALL}
    own = {name: getattr(experiment, name) for name in _ALL if name in experiment.model_fields_set}
    changes = [_spelled(name, value) for name, value in own.items() if value != values[name]]
    values |= own
    values["freeze_embeddings"] |= values["freeze_layers"] > 0  # One key for one training.
    rates = tuple(map(read_flag_rate, values["flag_rate"]))
    return Recipe(
        "+".join([experiment.recipe, *changes]),
        Regimen(**{name: values[name] for name in _OF_TRAINING}),
        Decision(values["threshold"], rates, values["ensemble"]),
    )


def _spelled(name: str, value: Any) -> str:
    if not value:
        return f"no_{name}"
    if value is True:
        return name
    return f"{name}={','.join(value) if isinstance(value, tuple) else value}"
