"""Turn a set's texts into vectors with a frozen encoder, once for all the heads that read them."""

from dataclasses import dataclass
from typing import Literal

from xhate_ray.reading.reader import PROTOCOL, Reader
from xhate_ray.steps import Precision, Step, short_name, slug
from xhate_ray.steps.costs import FORWARD_SHARE, Cost, InputSizes
from xhate_ray.steps.inputs import Input
from xhate_ray.steps.mlm import Mlm

Use = Literal["train", "dev", "train and dev", "all"]
TEXTS_PER_DEV_TEXT = 3
_BYTES_PER_VECTOR = 4 * 768


@dataclass(frozen=True)
class Encoding(Step):
    kind = "encoding"
    stored_in = "encodings"
    priority = 1
    needs_gpu = True
    runner = "xhate_ray.work.encoding"
    noun, plural = "encoding", "encodings"
    verb, activity, unit = "encode", "encoding", "text"

    model: Input
    layer: int
    prompt: str
    max_tokens: int
    precision: Precision
    data: Input
    use: Use = "all"
    """Unless the use is "all", only a sample of the set is encoded. See `data.samples`."""
    max_texts: int = 0
    reader: Reader = PROTOCOL
    parent: Mlm | None = None
    split: int = 2
    """For the use "train and dev", this version of the rules divides the set. See `data.splits`."""

    @property
    def label(self) -> str:
        start = self.parent.label if self.parent else short_name(self.model)
        return f"{start}_layer{self.layer}_{slug(self.data.name)}"

    @property
    def name_parts(self) -> tuple[str, ...]:
        start = self.parent.name_parts[:-1] if self.parent else (short_name(self.model),)
        return self.data.name, f"layer{self.layer}", *start, self.kind

    @property
    def depends_on(self) -> Mlm | None:
        return self.parent

    @property
    def model_name(self) -> str:
        return self.model.name

    def cost(self, sizes: InputSizes) -> Cost:
        least, most = sizes.texts((self.data,))
        if self.use != "all":
            limit = self.max_texts // TEXTS_PER_DEV_TEXT if self.use == "dev" else self.max_texts
            least, most = min(least, limit), min(most, limit)
        depth = sizes.model(self.model.name).layers
        tokens = sizes.tokens_a_text((self.data,), self.max_tokens)
        more_tokens, passages = (1, 1) if self.use == "train" else self.reader.overhead
        return Cost(
            texts=(least, most),
            data=self.data.name,
            tokens_a_text=tokens and tokens * more_tokens,
            effort=FORWARD_SHARE * (self.layer / depth if depth and self.layer else 2 / 3),
            kept_bytes=most * passages * _BYTES_PER_VECTOR,
        )
