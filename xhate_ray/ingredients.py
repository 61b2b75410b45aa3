"""An experiment's recipe, with the ingredients that the user has changed."""

from dataclasses import dataclass, fields, replace
from typing import Any

from xhate_ray.decisions import Decision, read_flag_rate
from xhate_ray.experiment import Experiment
from xhate_ray.setting_types import HALF
from xhate_ray.steps import Regimen

_OF_TRAINING = tuple(field.name for field in fields(Regimen))
_ALL = (*_OF_TRAINING, "ensemble", "threshold", "flag_rate")
_DEPARTURES: dict[str, dict[str, Any]] = {
    "paper": {},
    # Chosen without XHate's test sets: see docs/results.
    "robust": {"freeze_layers": HALF, "ensemble": True, "threshold": "dev"},
}


@dataclass(frozen=True)
class Recipe:
    name: str
    """Such as `robust` or `paper+ensemble+threshold=dev`."""
    training: dict[str, Any]
    decision: Decision

    def regimen(self, layers: int | None) -> Regimen:
        """For a model of that depth, which a plan before the first run does not know."""
        frozen = self.training["freeze_layers"]
        count = (layers or 0) // 2 if frozen == HALF else frozen
        embeddings = self.training["freeze_embeddings"] or bool(frozen)
        return replace(Regimen(**self.training), freeze_embeddings=embeddings, freeze_layers=count)


def recipe_of(experiment: Experiment) -> Recipe:
    values = {name: Experiment.model_fields[name].default for name in _ALL}
    values |= _DEPARTURES[experiment.recipe]
    own = {name: getattr(experiment, name) for name in _ALL if name in experiment.model_fields_set}
    changes = [_spelled(name, value) for name, value in own.items() if value != values[name]]
    values |= own
    rates = tuple(map(read_flag_rate, values["flag_rate"]))
    return Recipe(
        "+".join([experiment.recipe, *changes]),
        {name: values[name] for name in _OF_TRAINING},
        Decision(values["threshold"], rates, values["ensemble"]),
    )


def _spelled(name: str, value: Any) -> str:
    if not value:
        return f"no_{name}"
    if value is True:
        return name
    return f"{name}={','.join(value) if isinstance(value, tuple) else value}"
