"""What a recipe's steps must be able to do, and what they give back. None of it needs torch."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps import Step
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.few_shot import FewShot
from xhate_ray.work.facts import Facts

if TYPE_CHECKING:
    from xhate_ray.predicting.networks import Network
    from xhate_ray.work.context import Work


class Model(Protocol):
    @property
    def facts(self) -> Facts: ...

    def logits(self, texts: Sequence[str]) -> Floats: ...

    def shift(self, by: float) -> None:
        """Lower every logit."""

    def save(self, path: Path) -> None: ...


class Learner(Protocol):
    def load(self, weights: Path) -> Model:
        """Load the step's parent, or a model that the step has saved."""

    def learn(self, sample: LabelledTexts, shift: float) -> Model:
        """Lower the parent's logits by `shift`, and go on training it."""


@dataclass(frozen=True)
class Member:
    """One model of an export: the only one, or one of an ensemble."""

    start: Path
    """This folder holds the checkpoint that the step began from."""
    weights: Path
    """These are the step's weights, or those of the few-shot run that takes its place."""
    target: Path
    decides_alone: bool
    """Whether this model's probability flags a text from 0.5 on, as other libraries assume."""


class Written(NamedTuple):
    network: "type[Network]"
    takes_offsets: bool = False
    """Whether the model is to tell languages apart, so that each can be given an offset."""
    usage: str = ""
    """This part of the card shows use from other libraries. `{folder}` is a member's folder."""


class Runnable(Step):
    @abstractmethod
    def run(self, work: "Work") -> Facts:
        """Write the step's files into `work.target`."""


@dataclass(frozen=True, kw_only=True)
class Trainable(Candidate, Runnable):
    @abstractmethod
    def predict(self, work: "Work") -> None:
        """Add `work.tests` to the finished step."""

    @abstractmethod
    def export(self, member: Member) -> Written:
        """Write the weights, at least as `head.safetensors`. The export adds all the rest."""


@dataclass(frozen=True, kw_only=True)
class Learning(FewShot):
    @abstractmethod
    def learner(self, work: "Work") -> AbstractContextManager[Learner]:
        """`work.few_shot` picks the samples that it learns from, and declines a harmful one."""
