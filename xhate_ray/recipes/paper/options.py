"""How a fine-tune departs from the paper's training. By default it does not.

Each field here is also a setting of the experiment, and a part of step keys, of systems' names,
of MLflow's parameters and of the report's notes.
"""

from dataclasses import Field, dataclass, field, fields
from typing import TYPE_CHECKING, Annotated, Any

import pydantic

from xhate_ray.recipes.settings import Section
from xhate_ray.steps.setting_types import Number, Tally


def option(default: bool | int | float, about: str, label: str = "", phrase: str = "") -> Any:
    """Declare an option. `label` goes into step names, `phrase` into reports; `{}` is its value."""
    return field(default=default, metadata={"about": about, "label": label, "phrase": phrase})


@dataclass(frozen=True)
class TrainingOptions:
    balance_classes: bool = option(
        False,
        "Weight the loss so that both classes count alike.",
        label="balanced",
        phrase="the loss is class-balanced",
    )
    warmup_updates: int = option(
        0,
        "Raise the learning rate evenly over this many updates.",
        label="warmup{}",
        phrase="warm-up lasts {:,} updates",
    )
    decay: bool = option(
        False,
        "Lower the learning rate evenly towards zero at the last update that --epochs or "
        "--max-evaluations allows.",
        label="decay",
        phrase="the learning rate decays",
    )
    freeze_embeddings: bool = option(
        False,
        "Keep the embeddings as they were pretrained.",
        label="frozen",
        phrase="the embeddings are frozen",
    )
    freeze_layers: int = option(
        0,
        "Every recipe that fine-tunes has this setting: see `GridSettings`.",
        label="frozen{}",
        phrase="so are the layers up to number {}",
    )

    @property
    def label(self) -> str:
        label = "-".join(self._spelled("label", otherwise="{name}{}"))
        return label.replace("frozen-frozen", "frozen")  # Frozen layers imply frozen embeddings.

    @property
    def phrases(self) -> list[str]:
        return self._spelled("phrase", otherwise="{name} is {}")

    def _spelled(self, form: str, otherwise: str) -> list[str]:
        def spelled(one: Field[Any]) -> str:
            template: str = one.metadata.get(form) or otherwise
            return template.format(getattr(self, one.name), name=one.name)

        return [spelled(one) for one in fields(self) if getattr(self, one.name) != one.default]


_TYPES = {
    bool: bool,
    int: Tally,
    float: Annotated[float, pydantic.Field(allow_inf_nan=False), Number],
}
TRAINING_SETTINGS = tuple(one.name for one in fields(TrainingOptions))

if TYPE_CHECKING:

    class TrainingSettings(Section): ...

else:
    TrainingSettings = pydantic.create_model(
        "TrainingSettings",
        __base__=Section,
        **{
            one.name: (
                _TYPES[type(one.default)],
                pydantic.Field(one.default, description=one.metadata["about"]),
            )
            for one in fields(TrainingOptions)
        },
    )
