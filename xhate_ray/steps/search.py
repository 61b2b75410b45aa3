"""The points of a grid, how they are chosen, and a candidate that is trained at one."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from xhate_ray.steps.candidate import Candidate


class GridPoint(NamedTuple):
    lr: float
    dropout: float
    batch_size: int


@dataclass(frozen=True)
class Space:
    """The values that Optuna may suggest. A range replaces the listed values of its setting."""

    lr: tuple[float, ...]
    dropout: tuple[float, ...]
    batch_size: tuple[int, ...]
    lr_range: tuple[float, ...] = ()
    dropout_range: tuple[float, ...] = ()

    def axes(self) -> dict[str, list[float]]:
        """Return each axis's values. In a range they have two digits, to avoid near-duplicates."""
        lr, dropout = self.lr, self.dropout
        if self.lr_range:
            powers = range(math.floor(math.log10(self.lr_range[0])) - 1, -1)
            rates = (float(f"{digits}e{power}") for power in powers for digits in range(10, 100))
            lr = _within(self.lr_range, list(rates))
        if self.dropout_range:
            dropout = _within(self.dropout_range, [percent / 100 for percent in range(100)])
        return {"lr": sorted(lr), "dropout": sorted(dropout), "batch_size": sorted(self.batch_size)}

    def points(self) -> list[GridPoint]:
        return [
            GridPoint(lr, p, int(size)) for lr, p, size in itertools.product(*self.axes().values())
        ]


@dataclass(frozen=True)
class Search:
    method: Literal["grid", "optuna"] = "grid"
    space: Space | None = None
    grace: int = 0
    """Pruning begins at this evaluation. 0 turns pruning off."""

    @property
    def name(self) -> str:
        return f"{self.method}, pruned" if self.grace else self.method


def _within(ends: tuple[float, ...], values: list[float]) -> tuple[float, ...]:
    return tuple({*ends, *(value for value in values if ends[0] <= value <= ends[1])})


@dataclass(frozen=True, kw_only=True)
class OnGrid(Candidate):
    lr: float
    dropout: float
    batch_size: int

    @property
    def shared_settings(self) -> Self:
        return replace(self, lr=0, dropout=0, batch_size=0, seed=0, fold=0, suggestion=0)

    @property
    def hyperparameters(self) -> dict[str, Any]:
        return {"lr": self.lr, "dropout": self.dropout, "batch_size": self.batch_size}

    @property
    def point(self) -> str:
        if self.suggestion:
            return f"suggestion{self.suggestion}"
        return f"lr{self.lr!r}_do{self.dropout!r}_bs{self.batch_size}"

    @property
    def label(self) -> str:
        fold = f"_fold{self.fold}" if self.folds else ""
        return f"{self.group_label}_{self.point}_s{self.seed}{fold}"
