"""Fit a logistic regression on a frozen encoder's vectors: the classifier of the quick recipe."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.encoding import Encoding, Use
from xhate_ray.steps.few_shot import FewShot
from xhate_ray.steps.inputs import Input
from xhate_ray.steps.mlm import Mlm
from xhate_ray.steps.set_names import SetName

LOGISTIC = "logistic"


@dataclass(frozen=True, kw_only=True)
class Probe(Candidate):
    """A fit takes a second, so one step tries every penalty and keeps the best on dev."""

    kind = "probe"
    stored_in = "probes"
    priority = 3
    needs_gpu = False
    runner = "xhate_ray.work.probe"
    noun, plural = "head", "heads"
    verb, activity = "fit", "fitting"
    tunes = ("penalty",)

    layer: int
    prompt: str = field()  # It has no default, so that an empty one is in the key too.
    max_texts: int
    parent: Mlm | None = None
    seed: int = 0
    """This is the seed of its MLM run, if it has one. The head involves no chance."""
    head: str = LOGISTIC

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
        settings = self.model, self.layer, self.prompt, self.max_tokens, self.precision
        max_texts = 0 if use == "all" else self.max_texts
        encoding = Encoding(*settings, data, use, max_texts, self.reader, self.parent)
        return replace(encoding, split=self.split) if use == "train and dev" else encoding

    def parameters(self) -> dict[str, Any]:
        values = super().parameters()
        unused = ["folds", "fold"] if self.parent else ["folds", "fold", "seed"]
        return {name: value for name, value in values.items() if name not in unused}


@dataclass(frozen=True, kw_only=True)
class Refit(FewShot):
    """A few-shot step that fits a second head to correct a probe's head."""

    kind = "refit"
    needs_gpu = False
    learner = "xhate_ray.work.refit"
    verb, activity = "fit", "fitting"
    is_head = True

    parent: Probe

    def needs(self, sets: Iterable[str], versions: Mapping[str, str]) -> list[Encoding]:
        return self.parent.needs([self.data.name, *sets], versions)
