"""The settings and constants of the recipe, and the candidates that it plans."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from xhate_ray.errors import XhateError, check_names
from xhate_ray.models.heads import HEADS
from xhate_ray.pretrained import Pretrained
from xhate_ray.recipes.grid import GridRecipe, GridSettings
from xhate_ray.recipes.paper.options import TRAINING_SETTINGS, TrainingOptions, TrainingSettings
from xhate_ray.recipes.paper.steps import Continuation, Finetune
from xhate_ray.recipes.recipe import Start, check_depth
from xhate_ray.recipes.settings import MlmSettings, RecipeSettings, SeedSettings
from xhate_ray.scoring.decision_settings import DecisionSettings
from xhate_ray.steps.candidate import LINEAR
from xhate_ray.steps.search import Search
from xhate_ray.steps.setting_types import (
    HALF,
    Axis,
    Count,
    Name,
    Number,
)

PAPER = "paper"
_BY_UPDATES = ("eval_every", "patience", "max_evaluations")


class FinetuningSettings(GridSettings, TrainingSettings, SeedSettings, MlmSettings, RecipeSettings):
    title = "the recipes paper and robust"

    head: Axis[Name] = (LINEAR,)
    """linear, mean, pooler, cnn, onlstm; onlstm32 has 32 levels instead of 1."""
    prune: bool = False
    """Stop hopeless trials by successive halving."""
    prune_grace: Count = 5
    """No trial is pruned before this evaluation."""
    eval_every: Count | None = None
    """Updates between evaluations on dev. By default each training set has its own."""
    patience: Count | None = 10
    """Stop after this many evaluations in a row without a better dev score."""
    max_evaluations: Count | None = 200
    """Stop after this many evaluations in any case."""
    folds: Annotated[int, Field(ge=0, le=100), Number] = 0
    """Train an ensemble of this many stratified folds. 0 is one model."""
    ensemble: bool = False
    """Average the seeds' probabilities, instead of their scores."""

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        values, stated = self.__dict__, self.model_fields_set
        for name in ("patience", "max_evaluations"):
            if values[name] is None:
                stated.discard(name)
            if self.epochs and name not in stated:
                values[name] = None
            elif values[name] is None:
                values[name] = FinetuningSettings.model_fields[name].default
        if self.freeze_layers and not values["freeze_embeddings"]:
            values["freeze_embeddings"] = True
            stated.discard("freeze_embeddings")

    def conflicts_with(self, new: Mapping[str, Any]) -> dict[str, Any]:
        unset: list[str] = []
        if "epochs" in new:
            unset += _BY_UPDATES
        if new.keys() & _BY_UPDATES:
            unset.append("epochs")
        changes = super().conflicts_with(new) | dict.fromkeys(unset)
        if not new.get("freeze_embeddings", True):
            changes["freeze_layers"] = 0
        return changes


class Paper(GridRecipe):
    kind = PAPER
    Settings = FinetuningSettings
    named_by = (*TRAINING_SETTINGS, "ensemble")
    makes_mlm_head = True
    few_shot = Continuation

    settings: FinetuningSettings

    def candidates(self, start: Start) -> Iterator[Finetune]:
        settings, epochs = self.settings, self.settings.epochs
        patience = epochs or settings.patience
        max_evaluations = epochs or settings.max_evaluations
        assert patience
        assert max_evaluations
        options = self._training_options(start.pretrained)
        grid = itertools.product(settings.head, self.points, sorted(settings.seeds), self._folds)
        for head, (suggestion, point), seed, fold in grid:
            yield Finetune(
                model=start.model,
                parent=start.parent,
                train=start.train.name,
                train_data=start.train_data,
                dev_data=start.dev_data,
                **point._asdict(),
                seed=seed,
                max_tokens=settings.max_tokens,
                eval_every=0 if epochs else settings.eval_every or start.train.eval_every,
                patience=patience,
                max_evaluations=max_evaluations,
                precision=settings.precision,
                head=head,
                metric=settings.metric or start.train.metric,
                folds=settings.folds,
                fold=fold,
                suggestion=suggestion,
                options=options,
            )

    @property
    def candidate_count(self) -> int:
        settings = self.settings
        return len(settings.head) * super().candidate_count * len(self._folds)

    @property
    def search(self) -> Search:
        settings = self.settings
        return replace(super().search, grace=settings.prune_grace if settings.prune else 0)

    @property
    def decision(self) -> DecisionSettings:
        return replace(super().decision, ensemble=self.settings.ensemble)

    def check(self, notify: Callable[[str], None]) -> None:
        settings = self.settings
        check_names("head", settings.head, HEADS)
        if settings.folds == 1:
            raise XhateError("folds: an ensemble needs 2 or more, and 0 is one model.")
        for setting in _BY_UPDATES:
            if settings.epochs and getattr(settings, setting):
                raise XhateError(f"epochs takes the place of {setting}. Set one of the two.")
        super().check(notify)

    def check_model(self, name: str, model: Pretrained) -> None:
        layers = self.settings.freeze_layers
        check_depth(name, model, "--freeze-layers", None if layers == HALF else layers)

    def usual(self, setting: str) -> Any:
        if setting == "freeze_embeddings":  # Frozen layers imply it.
            return bool(self.settings.freeze_layers)
        return super().usual(setting)

    @property
    def _folds(self) -> Sequence[int]:
        return range(1, self.settings.folds + 1) or [0]

    def _training_options(self, model: Pretrained | None) -> TrainingOptions:
        values = {name: getattr(self.settings, name) for name in TRAINING_SETTINGS}
        if self.settings.freeze_layers == HALF:
            values["freeze_layers"] = model.layers // 2 if model and model.layers else 0
        return TrainingOptions(**values)
