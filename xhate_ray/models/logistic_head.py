"""A logistic regression on unit vectors, and its file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from xhate_ray.pretrained.model_files import damaged
from xhate_ray.scoring.metrics import Floats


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
    def load(cls, path: Path) -> Self:
        """Read a head. The file may hold an encoder's weights too."""
        try:
            file: Any = safe_open(path, "numpy")
            with file:
                weights, bias, scale = map(file.get_tensor, ("weights", "bias", "scale"))
            head = cls(weights, float(bias[0]), scale)
        except (OSError, SafetensorError, LookupError) as error:
            raise damaged(path, error) from None
        if not np.isfinite(head.weights.sum() + head.bias):
            raise damaged(path, "it holds values that are no numbers")
        return head
