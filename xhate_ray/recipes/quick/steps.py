"""Encode each set once with a frozen encoder, and fit a logistic regression on its vectors."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

from xhate_ray.recipes.parts import Learner, Learning, Member, Runnable, Trainable, Written
from xhate_ray.steps import short_name, slug
from xhate_ray.steps.candidate import LOGISTIC, TEXTS_PER_DEV_TEXT, Reads, Sampling, Use
from xhate_ray.steps.inputs import FORWARD_SHARE, Cost, Input, InputSizes
from xhate_ray.steps.mlm import Mlm
from xhate_ray.steps.set_names import SetName
from xhate_ray.work.facts import Facts

if TYPE_CHECKING:
    from xhate_ray.work.context import Work


_BYTES_PER_VECTOR = 4 * 768


@dataclass(frozen=True, kw_only=True)
class Encoding(Reads, Runnable):
    """A set's texts as vectors, for all the heads that read them."""

    kind = "encoding"
    stored_in = "encodings"
    priority = 1
    needs_gpu = True
    noun, plural = "encoding", "encodings"
    verb, activity, unit = "encode", "encoding", "text"

    layer: int
    prompt: str = field()  # It has no default, so that an empty one is in the key too.
    data: Input
    use: Use = "all"
    max_texts: int = field(default=0, metadata={"zero": "all"})
    parent: Mlm | None = None
    split: int = 2
    """For the use "train and dev", this version of the rules divides the set. See `data.splits`."""

    def run(self, work: "Work") -> Facts:
        from xhate_ray.recipes.quick import encoding

        return encoding.run(self, work)

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.data, self.use, self.max_texts, self.split)

    @property
    def label(self) -> str:
        return f"{self.start_label}_layer{self.layer}_{slug(self.data.name)}"

    @property
    def name_parts(self) -> tuple[str, ...]:
        start = self.parent.name_parts[:-1] if self.parent else (short_name(self.model),)
        return self.data.name, f"layer{self.layer}", *start, self.kind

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


@dataclass(frozen=True, kw_only=True)
class Probe(Trainable):
    """A fit takes a second, so one step tries every penalty and keeps the best on dev."""

    kind = "probe"
    stored_in = "probes"
    priority = 3
    needs_gpu = False
    noun, plural = "head", "heads"
    verb, activity = "fit", "fitting"
    tunes = ("penalty",)

    layer: int
    prompt: str = field()  # It has no default, so that an empty one is in the key too.
    max_texts: int = field(metadata={"zero": "all"})
    parent: Mlm | None = None
    seed: int = 0
    """This is the seed of its MLM run, if it has one. The head involves no chance."""
    head: str = LOGISTIC

    def run(self, work: "Work") -> Facts:
        from xhate_ray.recipes.quick import training

        return training.run(self, work)

    def predict(self, work: "Work") -> None:
        from xhate_ray.recipes.quick import training

        training.predict(self, work)

    def export(self, member: Member) -> Written:
        from xhate_ray.recipes.quick import export

        return export.export(self, member)

    @property
    def is_deterministic(self) -> bool:
        return not self.parent

    @property
    def shared_settings(self) -> Self:
        return replace(self, seed=0, parent=self.parent and replace(self.parent, seed=0))

    @property
    def fair_comparison_key(self) -> Self:
        return replace(self, seed=0, parent=None)

    @property
    def label(self) -> str:
        return f"{super().label}_s{self.seed}" if self.parent else super().label

    @property
    def variant(self) -> str:
        return f"layer{self.layer}"

    @property
    def ingredients(self) -> list[str]:
        return [
            f"the encoder is frozen, and a logistic regression reads the mean of its layer "
            f"{self.layer} over at most {self.max_tokens} tokens",
            *self.reader.phrases,
            f"it learns from at most {self.max_texts:,} texts of each training file",
        ]

    @property
    def model_name(self) -> None:
        return None  # It reads stored vectors.

    @property
    def samplings(self) -> list[Sampling]:
        return [encoding.sampling for encoding in self.training_encodings]

    @property
    def training_encodings(self) -> list[Encoding]:
        with_dev = {SetName(part.name).with_part("train") for part in self.dev_data}
        encodings = [
            self._encoding(part, "train" if part.name in with_dev else "train and dev")
            for part in self.train_data
        ]
        return encodings + [self._encoding(part, "dev") for part in self.dev_data]

    def encoding_of(self, name: str, versions: Mapping[str, str]) -> Encoding:
        """Return the step that encodes all texts of a test or adapt set."""
        return self._encoding(Input(name, versions.get(name, "")), "all")

    def needs(self, sets: Iterable[str], versions: Mapping[str, str]) -> list[Encoding]:
        return [*self.training_encodings, *(self.encoding_of(name, versions) for name in sets)]

    def _encoding(self, data: Input, use: Use) -> Encoding:
        shared = {one.name: getattr(self, one.name) for one in fields(Reads)}
        max_texts = 0 if use == "all" else self.max_texts
        encoding = Encoding(**shared, layer=self.layer, data=data, use=use, max_texts=max_texts)
        return replace(encoding, split=self.split) if use == "train and dev" else encoding

    def parameters(self) -> dict[str, Any]:
        values = super().parameters()
        if not self.parent:
            del values["seed"]
        return values


@dataclass(frozen=True, kw_only=True)
class Refit(Learning):
    """A few-shot step that fits a second head to correct a probe's head."""

    kind = "refit"
    needs_gpu = False
    verb, activity = "fit", "fitting"
    is_correction = True

    parent: Probe

    def learner(self, work: "Work") -> AbstractContextManager[Learner]:
        from xhate_ray.recipes.quick import training

        return training.learner(self, work)

    def needs(self, sets: Iterable[str], versions: Mapping[str, str]) -> list[Encoding]:
        return self.parent.needs([self.data.name, *sets], versions)
