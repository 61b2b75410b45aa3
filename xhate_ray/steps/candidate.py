"""A step that makes a classifier from a training set, and competes in its group on dev."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Self

from xhate_ray.reading.reader import PROTOCOL, Reader
from xhate_ray.steps import MainMetric, Precision, Step, short_name, slug
from xhate_ray.steps.inputs import Input
from xhate_ray.steps.mlm import Mlm

LINEAR, LOGISTIC = "linear", "logistic"
Use = Literal["train", "dev", "train and dev", "all"]


TEXTS_PER_DEV_TEXT = 3


class Sampling(NamedTuple):
    """A part of a set. Unless the use is "all", it is a sample. See `data.splits`."""

    data: Input
    use: Use
    max_texts: int
    split: int


@dataclass(frozen=True, kw_only=True)
class Reads(Step):
    """A step that reads texts through a pretrained model, or through its adapted `parent`."""

    model: Input
    parent: Mlm | None
    max_tokens: int
    precision: Precision
    reader: Reader = PROTOCOL
    prompt: str = ""
    """The encoder reads this before each text."""

    @property
    def start_label(self) -> str:
        return self.parent.label if self.parent else short_name(self.model)

    @property
    def model_name(self) -> str | None:
        return self.model.name

    @property
    def depends_on(self) -> Mlm | None:
        return self.parent


@dataclass(frozen=True, kw_only=True)
class Candidate(Reads):
    tunes: ClassVar[tuple[str, ...]] = ()
    """The step tunes these settings itself. Its curve has a point for each value that it tries."""
    constants: ClassVar[tuple[str, ...]] = ("reader",)
    """The recipe fixes these fields, and no setting does. A results folder keeps their values."""

    train: str
    train_data: tuple[Input, ...]
    dev_data: tuple[Input, ...]
    seed: int
    head: str = LINEAR
    metric: MainMetric = "f1_abusive"
    folds: int = field(default=0, metadata={"zero": None})
    fold: int = field(default=0, metadata={"zero": None})
    """This fold of the data, counted from 1, serves as the dev set."""
    suggestion: int = field(default=0, metadata={"alias": "draw"})
    """If this is n > 0, the step is only a placeholder for Optuna's nth suggestion."""
    split: int = 1
    """This version of the rules holds texts out, for dev and in folds. See `data.splits`."""
    source_texts: int = field(default=0, metadata={"zero": "all"})
    """If this is set, each training file gives at most so many texts. See `data.joining`."""

    @property
    def is_deterministic(self) -> bool:
        """Whether another seed would give the same classifier."""
        return False

    @property
    def shared_settings(self) -> Self:
        """The step without its grid point, seed and fold. Steps compete if this is equal."""
        return self

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """The step's values of the hyperparameters that a grid varies."""
        return {}

    @property
    def point(self) -> str:
        """The name of the step's grid point, which its other seeds and folds share."""
        return ""

    @property
    def variant(self) -> str:
        """A short name for the way the step trains. It is empty for the paper's way."""
        return self.kind

    @property
    def ingredients(self) -> list[str]:
        """The phrases with which a report describes how the step trains."""
        return []

    @property
    def protocol_settings(self) -> dict[str, int]:
        """The step's values of the settings that a benchmark's protocol fixes."""
        return {}

    @property
    def fair_comparison_key(self) -> object:
        """Two winners were tuned alike only if this key is equal for their steps."""
        return self

    def texts_of_source(self, domain: str) -> int:
        """Return how many training texts a source gives to a balanced join, at most."""
        return self.source_texts

    @property
    def dev_texts_of_a_source(self) -> int:
        return self.source_texts // TEXTS_PER_DEV_TEXT

    @property
    def has_usual_head(self) -> bool:
        return self.head == type(self).head

    @property
    def samplings(self) -> list[Sampling]:
        """The samples that are its training and dev texts, if each file is sampled alone."""
        return []

    @property
    def group_label(self) -> str:
        return f"{self.start_label}_{self.variant}_{slug(self.train)}"

    @property
    def label(self) -> str:
        return f"{self.group_label}_{self.head}"

    @property
    def group_parts(self) -> tuple[str, ...]:
        mlm = f"{self.parent.variant}-{self.parent.parent.language}" if self.parent else ""
        head = "" if self.head == LINEAR else self.head
        return self.train, mlm, head, self.variant, short_name(self.model)

    @property
    def name_parts(self) -> tuple[str, ...]:
        seed = "" if self.is_deterministic else f"s{self.seed}"
        fold = f"fold{self.fold}" if self.folds else ""
        return *self.point.split("_"), seed, fold, *self.group_parts

    @property
    def select_by(self) -> str:
        return f"dev/{self.metric}"

    def parameters(self) -> dict[str, Any]:
        values = super().parameters() | {"revision": self.model.version, "mlm": "none"}
        for inner in ("parent", "suggestion", "split"):
            values.pop(inner, None)
        if self.parent:
            values |= {"mlm": self.parent.variant, "mlm_language": self.parent.parent.language}
        return values
