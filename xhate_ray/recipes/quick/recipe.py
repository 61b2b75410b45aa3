"""The settings and constants of the recipe, and the candidates that it plans."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field

from xhate_ray.pretrained import QUICK_MODEL, Pretrained
from xhate_ray.reading.reader import Reader
from xhate_ray.recipes.quick.steps import Probe, Refit
from xhate_ray.recipes.recipe import Recipe, Start, check_depth
from xhate_ray.recipes.settings import (
    MlmSettings,
    RecipeSettings,
    SeedSettings,
    SentenceEncoderSettings,
)
from xhate_ray.scoring.decision_settings import DecisionSettings
from xhate_ray.steps.setting_types import Number


class QuickSettings(SentenceEncoderSettings, SeedSettings, MlmSettings, RecipeSettings):
    title = "the quick recipe"

    max_texts: Annotated[int, Field(ge=100, le=200_000), Number] = 4000
    """Encode at most so many texts of each training file, and a third as many for dev."""
    offsets: bool = False
    """Shift each test set's scores by an offset that is fitted to its unlabelled texts."""


class Quick(Recipe):
    kind = "quick"
    Settings = QuickSettings
    defaults: ClassVar = {"models": (QUICK_MODEL,), "max_tokens": 96}
    named_by = ("layer", "offsets")
    # docs/quick.md gives the reason for the discount.
    reader = Reader("windows and sentences", cleans=True, as_displayed=True, length_discount=0.5)
    is_brief = True
    learns_kinds = True
    few_shot = Refit

    settings: QuickSettings

    def candidates(self, start: Start) -> Iterator[Probe]:
        settings = self.settings
        probe = Probe(
            model=start.model,
            train=start.train.name,
            train_data=start.train_data,
            dev_data=start.dev_data,
            layer=settings.layer_of(start.pretrained),
            prompt=settings.prompt_of(start.pretrained),
            max_tokens=settings.max_tokens,
            max_texts=settings.max_texts,
            precision=settings.precision,
            metric=settings.metric or start.train.metric,
        )
        if not start.parent:
            yield probe
            return
        for seed in sorted(settings.seeds):
            yield replace(probe, parent=replace(start.parent, seed=seed), seed=seed)

    def check(self, notify: Callable[[str], None]) -> None:
        if self.settings.mlm == ("none",) and self.settings.seeds != self.usual("seeds"):
            notify(f"Without MLM, the recipe {self.kind} has no use for seeds.")

    @property
    def decision(self) -> DecisionSettings:
        return replace(super().decision, offsets=self.settings.offsets)

    def check_model(self, name: str, model: Pretrained) -> None:
        check_depth(name, model, "--layer", self.settings.layer)
