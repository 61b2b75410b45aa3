"""What a step reports of its work, for its record. A field that is added later needs a default."""

import math
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

from pydantic import BeforeValidator

from xhate_ray.data.corpus_sampling import CorpusFacts
from xhate_ray.steps import GpuPath

# JSON has no NaN, so what a diverged trial measured is stored as null.
_Measured = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


Evaluation = dict[str, _Measured]
"""A point of a curve: `update`, `seconds`, and values such as `dev/f1_abusive`."""


@dataclass(frozen=True)
class Training:
    curve: list[Evaluation]
    best: Evaluation
    """The point of the curve whose state was kept."""
    stop_reason: str
    updates: int
    tokens: int
    seconds: float
    precision: str
    keep_weights: bool = False
    """Whether the step keeps its weights even if it loses."""
    losses: list[Evaluation] = field(default_factory=list)
    """These points hold the training loss where the curve has no point."""
    resolved: dict[str, int] = field(default_factory=dict)
    """These are the values of the settings that the step's data decided."""


@dataclass(frozen=True)
class Encoded:
    texts: int
    tokens: int
    seconds: float


@dataclass(frozen=True)
class Adaptation:
    """Where a few-shot run did less than it was asked to, these say why."""

    declined: str = ""
    """It then answers as its parent does."""
    target_unmet: str = ""


class Facts(TypedDict, total=False):
    """What a step adds to its `Record`."""

    training: Training
    corpus: CorpusFacts
    encoded: Encoded
    adaptation: Adaptation
    gpu_path: GpuPath
