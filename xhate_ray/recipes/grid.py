"""What the recipes that fine-tune share: a grid of hyperparameters, and how it is searched."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from xhate_ray.errors import XhateError
from xhate_ray.recipes.recipe import Recipe
from xhate_ray.recipes.settings import SeedSettings
from xhate_ray.steps.search import GridPoint, Search, Space
from xhate_ray.steps.setting_types import (
    AnyCase,
    Axis,
    Count,
    Layers,
    LearningRate,
    Number,
    Range,
    Share,
)

_OF_OPTUNA = ("trials", "lr_range", "dropout_range")


class GridSettings(SeedSettings):
    title = "the recipes that fine-tune"

    lr: Axis[LearningRate] = (1e-5,)
    """Learning rates."""
    dropout: Axis[Share] = (0.1,)
    """Dropout rates of the head."""
    batch_size: Axis[Count] = (32,)
    """Texts in an update."""
    search: Annotated[Literal["grid", "optuna"], AnyCase] = "grid"
    """grid trains every point. optuna suggests --trials of them."""
    trials: Annotated[int, Field(ge=1, le=1000), Number] | None = None
    """The points that Optuna suggests for each start checkpoint and training set."""
    lr_range: Range[LearningRate] = ()
    """Let Optuna choose the learning rate between these two."""
    dropout_range: Range[Share] = ()
    """Let Optuna choose the dropout between these two."""
    epochs: Count | None = None
    """Train this many epochs. It takes the place of eval_every, patience and max_evaluations."""
    freeze_layers: Layers = 0
    """Keep so many of the lowest layers as they were, or half, and the embeddings too."""

    def conflicts_with(self, new: Mapping[str, Any]) -> dict[str, Any]:
        unset = [f"{axis}_range" for axis in ("lr", "dropout") if axis in new]
        if "search" in new and self.search == "grid":
            unset += _OF_OPTUNA
        return super().conflicts_with(new) | dict.fromkeys(unset)


class GridRecipe(Recipe):
    settings: GridSettings

    @property
    def candidate_count(self) -> int:
        return self._point_count * len(self.settings.seeds)

    @property
    def search(self) -> Search:
        method = self.settings.search
        return Search(method, self._space if method == "optuna" else None)

    def check(self, notify: Callable[[str], None]) -> None:
        settings = self.settings
        if settings.search == "optuna" and not settings.trials:
            raise XhateError("--search optuna needs --trials N.")
        for setting in _OF_OPTUNA:
            if settings.search == "grid" and getattr(settings, setting):
                raise XhateError(f"--{setting.replace('_', '-')} goes with --search optuna.")
        if settings.trials and settings.trials > self._point_count:
            notify(f"There are only {self._point_count} points, so --trials is cut.")

    def plan_lines(self) -> list[str]:
        settings, axes = self.settings, ("lr", "dropout", "batch_size", "seeds")
        listed = (f"{axis} {', '.join(map(str, getattr(settings, axis)))}" for axis in axes)
        lines = [f"Grid: {'; '.join(listed)}."]
        if self.search != Search():
            ranges = {"lr": settings.lr_range, "dropout": settings.dropout_range}
            ends = (f"; {axis} from {x[0]} to {x[1]} instead" for axis, x in ranges.items() if x)
            lines.append(f"Search: {self.search.name}{''.join(ends)}.")
        return lines

    @cached_property
    def _space(self) -> Space:
        settings = self.settings
        # Sorted, so that the order in which values were typed cannot break a tie.
        return Space(
            tuple(sorted(settings.lr)),
            tuple(sorted(settings.dropout)),
            tuple(sorted(settings.batch_size)),
            settings.lr_range,
            settings.dropout_range,
        )

    @cached_property
    def _point_count(self) -> int:
        count = math.prod(map(len, self._space.axes().values()))
        return min(count, self.settings.trials or count)

    @cached_property
    def points(self) -> list[tuple[int, GridPoint]]:
        """The points to train, each with the number of its Optuna suggestion, or 0 in a grid."""
        if self.settings.search == "grid":
            return [(0, point) for point in self._space.points()]
        unknown = GridPoint(0.0, 0.0, max(self.settings.batch_size))
        return [(turn + 1, unknown) for turn in range(self._point_count)]
