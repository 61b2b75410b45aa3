"""The steps of a sweep, as frozen specs. A recipe's own kinds lie in its folder.

A step's class says all that the rest of the program knows of its kind: where it is stored, how
urgent it is, whether it needs a GPU, what it costs, and how it is named.

A step's key is a hash of everything that changes its result, and of nothing else: no paths, no
hardware, no library versions, no test sets. Results folders are addressed by these keys, so:

- A field that is added later needs a default that gives the earlier behaviour. A field at its
  default stays out of the key, and old results keep theirs.
- A field that is renamed keeps its stored name, as the `alias` in its metadata.
- `version` rises only when the same spec would give a different result.
"""

import dataclasses
import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from xhate_ray.reading.reader import Reader
from xhate_ray.steps.inputs import Cost, Input, InputSizes
from xhate_ray.steps.kinds import Kind

Precision = Literal["auto", "bf16", "fp32"]
GpuPath = Literal["standard", "graphs", "compiled"]
MainMetric = Literal["f1_abusive", "f1_macro"]


class Step(Kind):
    """The base of all steps. Each kind is a frozen dataclass, whose fields are its settings."""

    version: ClassVar[int] = 1
    stored_in: ClassVar[str]
    """Finished steps of this kind are stored in this subfolder of the results folder."""
    priority: ClassVar[int]
    """Among the steps that are ready, the one with the lowest number starts first."""
    needs_gpu: ClassVar[bool]
    """Whether the step runs on a GPU when the sweep has any."""
    noun: ClassVar[str]
    plural: ClassVar[str]
    verb: ClassVar[str] = "train"
    activity: ClassVar[str] = "starting"
    """The progress display shows this word until the running step reports its speed."""
    unit: ClassVar[str] = "update"
    """The progress display counts the step's work in this unit."""

    @classmethod
    def for_plan(
        cls, training_sets: Mapping[str, tuple[Input, ...]], settings: Mapping[str, Any]
    ) -> Iterable[Self]:
        """Return the steps of this kind that a plan needs beside its candidates."""
        return ()

    @property
    def predicts_for(self) -> str | None:
        """For a step outside any group, the training set whose groups' test sets it predicts."""
        return None

    @property
    def label(self) -> str:
        """The step's name in messages and in its folder's name."""
        raise NotImplementedError

    @property
    def name_parts(self) -> tuple[str, ...]:
        """The step's name in parts, the shortest first, for lists that truncate long names."""
        return (self.label,)

    @property
    def depends_on(self) -> "Step | None":
        return None

    def needs(self, sets: Iterable[str], versions: Mapping[str, str]) -> Sequence["Step"]:
        """Return the steps whose results it reads to predict `sets`, given their texts' digests."""
        return ()

    @property
    def model_name(self) -> str | None:
        """The name of the pretrained model that the step's worker loads, if any."""
        return None

    @property
    def select_by(self) -> str | None:
        """The metric by which the step competes with others, such as `dev/f1_abusive`, if any."""
        return None

    def cost(self, sizes: InputSizes) -> Cost:
        return Cost()

    def parameters(self) -> dict[str, Any]:
        """Return the parameters that Tune and MLflow show for the step.

        A field's metadata may say what its `zero` means. If that is None, the zero is left out.
        """
        shown = {}
        for field in _fields(self):
            value = _shown(getattr(self, field.name))
            shown[field.name] = field.metadata.get("zero", value) if value == 0 else value
        return {name: value for name, value in shown.items() if value is not None}

    @cached_property
    def key(self) -> str:
        return digest({"kind": self.kind, "version": self.version, "settings": _settings(self)})

    @property
    def folder_name(self) -> str:
        return f"{self.label}_{self.key[:12]}"


def digest(value: Any) -> str:
    """Return the SHA-256 of a value's canonical JSON."""
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"), default=_identity)
    return hashlib.sha256(canonical.encode()).hexdigest()


def slug(name: str) -> str:
    """Shorten a name, and keep only characters that every file system and MLflow accept."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", name).strip("-.")[:60]


def short_name(model: Input) -> str:
    return slug(model.name.rpartition("/")[2])


def _fields(spec: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(spec)


def _settings(spec: Any) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for field in _fields(spec):
        value = getattr(spec, field.name)
        if value == field.default:
            continue
        if isinstance(value, Reader):
            settings.update(value.keyed_as or {field.name: digest(value)})
        else:
            settings[field.metadata.get("alias", field.name)] = value
    return settings


def _identity(value: Any) -> Any:
    return value.key if isinstance(value, Step) else _settings(value)


def _shown(value: Any) -> Any:
    if isinstance(value, tuple):
        return ", ".join(str(_shown(one)) for one in value)
    if isinstance(value, Step):
        return value.label
    if isinstance(value, Reader):
        return f"{value.scope}, {digest(dataclasses.replace(value, keyed_as=()))[:12]}"
    return value.name if isinstance(value, Input) else value
