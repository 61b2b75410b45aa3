"""A logistic regression on unit vectors, one more for each kind of abuse, and their file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from xhate_ray.pretrained.model_files import damaged
from xhate_ray.scoring.metrics import Floats

_OF_A_KIND = "kind/"


@dataclass(frozen=True)
class LogisticHead:
    weights: Floats  # (width,)
    bias: float
    scale: Floats  # (width,): the training vectors' standard deviations

    def logits(self, vectors: Floats) -> Floats:
        return vectors @ self.weights + self.bias

    def shifted(self, by: float) -> Self:
        return replace(self, bias=self.bias - by)

    @property
    def arrays(self) -> dict[str, Floats]:
        values = {"weights": self.weights, "bias": [self.bias], "scale": self.scale}
        return {name: np.array(value, dtype=np.float64) for name, value in values.items()}

    def save(self, path: Path) -> None:
        save_file(self.arrays, path)

    @classmethod
    def load(cls, path: Path, prefix: str = "") -> Self:
        """Read a head. The file may hold an encoder's weights too."""
        try:
            file: Any = safe_open(path, "numpy")
            with file:
                names = (prefix + name for name in ("weights", "bias", "scale"))
                weights, bias, scale = map(file.get_tensor, names)
            head = cls(weights, float(bias[0]), scale)
        except (OSError, SafetensorError, LookupError) as error:
            raise damaged(path, error) from None
        if not np.isfinite(head.weights.sum() + head.bias):
            raise damaged(path, "it holds values that are no numbers")
        return head


@dataclass(frozen=True)
class Heads:
    abusive: LogisticHead
    kinds: dict[str, LogisticHead]
    """Each gives the logit of its kind, given that a text is abusive."""

    @property
    def arrays(self) -> dict[str, Floats]:
        return self.abusive.arrays | kind_arrays(self.kinds)

    def save(self, path: Path) -> None:
        save_file(self.arrays, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        abusive = LogisticHead.load(path)
        file: Any = safe_open(path, "numpy")
        with file:
            keys = [key for key in file.keys() if key.startswith(_OF_A_KIND)]  # noqa: SIM118
        return cls(abusive, load_kinds(path, sorted({key.split("/")[1] for key in keys})))


def kind_arrays(heads: Mapping[str, LogisticHead]) -> dict[str, Floats]:
    return {
        f"{_OF_A_KIND}{kind}/{name}": values
        for kind, head in heads.items()
        for name, values in head.arrays.items()
    }


def load_kinds(path: Path, kinds: Iterable[str]) -> dict[str, LogisticHead]:
    return {kind: LogisticHead.load(path, f"{_OF_A_KIND}{kind}/") for kind in kinds}
