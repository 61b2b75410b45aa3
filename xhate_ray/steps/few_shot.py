"""Train a winner further on a few labelled texts in a new language, without a dev set."""

from dataclasses import dataclass
from typing import Any, ClassVar

from xhate_ray.steps import Step, slug
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.inputs import Input
from xhate_ray.steps.set_names import SetName

FOLDS = 5


@dataclass(frozen=True, kw_only=True)
class FewShot(Step):
    stored_in = "few-shot"
    priority = 4
    noun, plural = "few-shot run", "few-shot runs"
    is_correction: ClassVar[bool]
    """Whether the step corrects the last layer for one language, rather than makes a new model.

    That takes seconds, its parent always keeps its weights, and an export can hold several.
    """

    parent: Candidate
    data: Input
    shots: int
    uses_all: bool
    """Whether `shots` is the size of `data`."""
    draw: int
    """The number of the sample, counted from 1. It also seeds the folds."""
    cross_validated: bool = False
    """If set, the step predicts each fold of `data` after learning from a sample of the others."""
    target: str = ""
    """The model's logits are shifted so that a threshold of 0.5 meets this `Target`."""
    threshold: float | str = 0.5
    offsets: bool = False
    rules: int = 1
    """These three are its group's `DecisionSettings`, by which it knows where it starts from."""

    @property
    def adapt(self) -> SetName:
        """The name of the set that the step's labels come from."""
        return SetName(self.data.name)

    @property
    def keeps_weights(self) -> bool:
        return self.uses_all and not self.cross_validated

    @property
    def name_parts(self) -> tuple[str, ...]:
        draw = f"{'cv' if self.cross_validated else 'draw'}{self.draw}"
        domain = slug(self.adapt.domain)
        return self.adapt.language, f"shots{self.shots}", draw, domain, self.parent.group_label

    @property
    def label(self) -> str:
        return "_".join(self.name_parts)

    @property
    def depends_on(self) -> Candidate:
        return self.parent

    def parameters(self) -> dict[str, Any]:
        values = super().parameters()
        del values["rules"]
        return values | {"model": self.parent.model.name, "train": self.parent.train}
