"""The interface that every recipe implements. No other code asks which recipe it has."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from xhate_ray.data.benchmark import TrainSet
from xhate_ray.errors import XhateError
from xhate_ray.pretrained import Pretrained
from xhate_ray.reading.reader import PROTOCOL, Reader
from xhate_ray.recipes.parts import Learning, Trainable
from xhate_ray.recipes.settings import RecipeSettings
from xhate_ray.scoring.decision_settings import NEWEST_RULES, DecisionSettings, read_flag_rate
from xhate_ray.scoring.targets import Target
from xhate_ray.steps.inputs import Input
from xhate_ray.steps.kinds import Kind
from xhate_ray.steps.mlm import Mlm
from xhate_ray.steps.search import Search


@dataclass(frozen=True)
class Start:
    """A checkpoint and a training set, for which a recipe plans its candidates."""

    model: Input
    pretrained: Pretrained | None
    """This is None in a plan that is made before the model has been fetched."""
    parent: Mlm | None
    train: TrainSet
    train_data: tuple[Input, ...]
    dev_data: tuple[Input, ...]


class Recipe(Kind):
    """A way to make a classifier, with the settings of one experiment."""

    Settings: ClassVar[type[RecipeSettings]] = RecipeSettings
    """The recipe reads these settings, and ignores those that only other recipes have."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """These values override the usual defaults of any of an experiment's settings."""
    named_by: ClassVar[tuple[str, ...]] = ()
    """Changing one of these settings makes another system, with a name of its own in the tables."""
    reader: ClassVar[Reader] = PROTOCOL
    makes_mlm_head: ClassVar[bool] = False
    """Whether a model without a masked-language head gets a random one, rather than no MLM."""
    is_brief: ClassVar[bool] = False
    """A brief recipe does not take over another's MLM runs, which would last for days."""
    learns_kinds: ClassVar[bool] = False
    """Whether it learns the kinds of abuse that a training set labels."""
    few_shot: ClassVar[type[Learning]]
    """A winner learns from a few labels by this kind of step."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def candidates(self, start: Start) -> Iterable[Trainable]:
        """Return the steps to train. Those with the same head compete on dev."""

    @property
    def candidate_count(self) -> int:
        """The number of candidates for each start, known without making them."""
        return 1

    @property
    def search(self) -> Search:
        return Search()

    @property
    def decision(self) -> DecisionSettings:
        rates = tuple(map(read_flag_rate, self.settings.flag_rate))
        return DecisionSettings(self.settings.threshold, rates, rules=NEWEST_RULES)

    def check(self, notify: Callable[[str], None]) -> None:
        """Refuse settings that do not go together, and `notify` of any that it must change."""

    def check_kinds(self, domains: Collection[str]) -> None:
        """Refuse the user's sets that label kinds of abuse, unless the recipe learns those."""
        if domains and not self.learns_kinds:
            raise XhateError(
                f'data "{min(domains)}": the recipe {self.kind} cannot learn or score kinds of '
                "abuse. Pass --recipe quick or filter, or leave out kind_labels and kind_columns."
            )

    def check_sources(self, sources: Collection[str]) -> None:
        """Refuse settings that do not fit the sources of the experiment's balanced joins."""

    def check_model(self, name: str, model: Pretrained) -> None:
        """Refuse a model that the settings do not fit."""

    def plan_lines(self) -> list[str]:
        """Return the lines in which `--plan` describes the recipe's settings."""
        return []

    @classmethod
    def default_values(cls) -> dict[str, Any]:
        own = {name: field.default for name, field in cls.Settings.model_fields.items()}
        return own | dict(cls.defaults)

    @property
    def full_name(self) -> str:
        """The recipe's name with each changed setting, such as `paper+threshold=dev`."""
        parts = [self.kind]
        for setting in (*self.named_by, "threshold", "flag_rate"):
            if (value := getattr(self.settings, setting)) != self.usual(setting):
                parts.append(_spelled(setting, value))
        return "+".join(parts)

    def usual(self, setting: str) -> Any:
        """Return the value of a setting that `full_name` does not mention."""
        return self.default_values()[setting]


def check_depth(name: str, model: Pretrained, option: str, layers: int | None) -> None:
    """Refuse more layers than the model has. None stands for a share of its depth."""
    if layers is None and not model.layers:
        raise XhateError(f"model {name} does not state its depth. Pass {option} N.")
    if layers and model.layers and layers > model.layers:
        raise XhateError(
            f"model {name} has {model.layers} layers, so {option} {layers} is too many."
        )


def _spelled(name: str, value: Any) -> str:
    if not value:
        return f"no_{name}"
    if value is True:
        return name
    if Target.read(str(value)):
        return str(value)
    return f"{name}={','.join(value) if isinstance(value, tuple) else value}"
