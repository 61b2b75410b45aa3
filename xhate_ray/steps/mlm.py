"""Adapt a pretrained model to one corpus by masked language modelling."""

from dataclasses import dataclass
from typing import Any, Literal

from xhate_ray.steps import Precision, Step, short_name, slug
from xhate_ray.steps.corpus import Corpus
from xhate_ray.steps.inputs import Cost, Input, InputSizes

Variant = Literal["none", "rand", "filt"]


@dataclass(frozen=True)
class Mlm(Step):
    kind = "mlm"
    stored_in = "mlm"
    priority = 1
    needs_gpu = True
    noun, plural = "MLM run", "MLM runs"

    model: Input
    parent: Corpus
    variant: Variant
    lr: float
    batch_size: int
    epochs: int
    max_tokens: int
    seed: int
    precision: Precision

    @property
    def label(self) -> str:
        return f"{short_name(self.model)}_{self.variant}-{slug(self.parent.language)}"

    @property
    def name_parts(self) -> tuple[str, ...]:
        corpus, seed = f"{self.variant}-{self.parent.language}", f"s{self.seed}"
        return corpus, seed if self.seed != 1 else "", short_name(self.model), self.kind

    @property
    def depends_on(self) -> Corpus:
        return self.parent

    @property
    def model_name(self) -> str:
        return self.model.name

    def cost(self, sizes: InputSizes) -> Cost:
        least, most = sizes.sentences(self.parent)
        weight_bytes = sizes.model(self.model.name).bytes
        return Cost(
            texts=(least * self.epochs, most * self.epochs),
            batch_size=self.batch_size,
            data=self.parent.label,
            weight_bytes=weight_bytes,
            kept_bytes=weight_bytes,
        )

    def parameters(self) -> dict[str, Any]:
        values = super().parameters()
        del values["parent"], values["variant"]
        values |= {"mlm": self.variant, "mlm_language": self.parent.language}
        return values | {"revision": self.model.version}
