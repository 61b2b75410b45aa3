"""The steps of a sweep, as frozen specs.

A step's key is a hash of everything that changes its result, and of nothing else: no paths, no
hardware, no library versions, no test sets. Results folders are addressed by these keys, so:

- A field that is added later needs a default that gives the earlier behaviour. A field at its
  default stays out of the key, and old results keep theirs.
- `version` rises only when the same spec would give a different result.
"""

import dataclasses
import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

Precision = Literal["auto", "bf16", "fp32"]
GpuPath = Literal["standard", "graphs", "compiled"]
MainMetric = Literal["f1_abusive", "f1_macro"]
Variant = Literal["none", "rand", "filt"]

LINEAR = "linear"
HEADS = (LINEAR, "pooler", "cnn", "onlstm", *(f"onlstm{2**power}" for power in range(1, 10)))
"""The number after `onlstm` is its levels, which must divide its 512 units."""


def digest(value: Any) -> str:
    """SHA-256 of a value's canonical JSON."""
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"), default=_identity)
    return hashlib.sha256(canonical.encode()).hexdigest()


def slug(name: str) -> str:
    """A name cut down to what every file system and MLflow accept."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", name).strip("-.")[:60]


@dataclass(frozen=True)
class Input:
    """A model, data set or cue list at one exact version."""

    name: str
    version: str
    """A hub revision or a digest of the content. Empty in a plan made before the first run."""


@dataclass(frozen=True)
class Regimen:
    """How a fine-tune departs from the paper's training. By default it does not."""

    balance_classes: bool = False
    warmup_updates: int = 0
    decay: bool = False
    freeze_embeddings: bool = False
    freeze_layers: int = 0
    """Above frozen embeddings."""

    @property
    def label(self) -> str:
        parts = {
            "balanced": self.balance_classes,
            f"warmup{self.warmup_updates}": self.warmup_updates,
            "decay": self.decay,
            f"frozen{self.freeze_layers or ''}": self.freeze_embeddings,
        }
        return "-".join(part for part, applies in parts.items() if applies)


class _Keyed:
    kind: ClassVar[str]
    version: ClassVar[int] = 1

    @property
    def label(self) -> str:
        """What a person calls this step."""
        raise NotImplementedError

    @cached_property
    def key(self) -> str:
        return digest({"kind": self.kind, "version": self.version, "settings": _settings(self)})

    @property
    def folder_name(self) -> str:
        return f"{self.label}_{self.key[:12]}"


@dataclass(frozen=True)
class Corpus(_Keyed):
    """Sample the `rand` and `filt` sentences of one language, in one pass over a source."""

    kind: ClassVar[str] = "corpus"
    parent: ClassVar[None] = None

    language: str
    source: Input
    column: str
    cues: Input
    match_prefixes: bool
    sentences: int
    max_read_mb: float
    excluded: tuple[Input, ...]
    seed: int

    @property
    def label(self) -> str:
        return f"corpus-{slug(self.language)}"


@dataclass(frozen=True)
class Mlm(_Keyed):
    """Adapt a pretrained model to one corpus by masked language modelling."""

    kind: ClassVar[str] = "mlm"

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
        return f"{_short(self.model)}_{self.variant}-{slug(self.parent.language)}"


@dataclass(frozen=True)
class Finetune(_Keyed):
    """Train a classifier from a pretrained model, or from its adapted `parent`."""

    kind: ClassVar[str] = "finetune"

    model: Input
    parent: Mlm | None
    train: str
    train_data: tuple[Input, ...]
    dev_data: tuple[Input, ...]
    lr: float
    dropout: float
    batch_size: int
    seed: int
    max_tokens: int
    eval_every: int
    """0 is once an epoch."""
    patience: int
    max_evaluations: int
    precision: Precision
    head: str = LINEAR
    metric: MainMetric = "f1_abusive"
    folds: int = 0
    fold: int = 0
    """Counted from 1: the part of `train_data` that stands in for a dev set."""
    draw: int = 0
    """Counted from 1 in a step that only holds the place of a point that Optuna will draw."""
    regimen: Regimen = Regimen()
    split: int = 1
    """The rules by which dev texts are taken from `train_data`, if any are. See `data.splits`."""

    @property
    def shared_settings(self) -> "Finetune":
        """What it has in common with every step that it competes with."""
        return dataclasses.replace(self, lr=0, dropout=0, batch_size=0, seed=0, fold=0, draw=0)

    @property
    def select_by(self) -> str:
        return f"dev/{self.metric}"

    @property
    def point(self) -> str:
        """The place in the grid: what this step's other seeds and folds have in common with it."""
        if self.draw:
            return f"draw{self.draw}"
        return f"lr{self.lr!r}_do{self.dropout!r}_bs{self.batch_size}"

    @property
    def group_label(self) -> str:
        start = self.parent.label if self.parent else _short(self.model)
        head = self.head * (self.head != LINEAR)
        return "_".join(filter(None, [start, head, slug(self.train), self.regimen.label]))

    @property
    def label(self) -> str:
        fold = f"_fold{self.fold}" if self.folds else ""
        return f"{self.group_label}_{self.point}_s{self.seed}{fold}"


Step = Corpus | Mlm | Finetune


def _short(model: Input) -> str:
    return slug(model.name.rpartition("/")[2])


def _settings(spec: Any) -> dict[str, Any]:
    values = {field: getattr(spec, field.name) for field in dataclasses.fields(spec)}
    return {field.name: value for field, value in values.items() if value != field.default}


def _identity(value: Any) -> Any:
    return value.key if isinstance(value, _Keyed) else _settings(value)
