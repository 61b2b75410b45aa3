"""An encoder with a logistic head on its mean, and one more head for each adapted language."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from xhate_ray.errors import XhateError
from xhate_ray.models.logistic_head import Head
from xhate_ray.predicting.device import Device
from xhate_ray.predicting.manifest import EXACT, HEAD_WEIGHTS, Manifest, adapted_head_file
from xhate_ray.predicting.with_onnx import OnnxEmbedder
from xhate_ray.reading.passages import Passage
from xhate_ray.scoring.metrics import Floats


class _Embedder(Protocol):
    width: int

    def vectors(self, passages: Sequence[Passage]) -> list[NDArray[np.float32]]:
        """Return each passage's unit vectors: (spans, width)."""


def _embedder(folder: Path, manifest: Manifest, device: Device) -> _Embedder:
    if manifest.runtime != EXACT:
        return OnnxEmbedder(folder)
    from xhate_ray.predicting.with_torch import TorchEmbedder

    return TorchEmbedder(folder, device)


class Network:
    def __init__(self, folder: Path, manifest: Manifest, device: Device) -> None:
        self._embedder = _embedder(folder, manifest, device)
        self._general = Head.load(folder / HEAD_WEIGHTS)
        self._heads = {x: Head.load(adapted_head_file(folder, x)) for x in manifest.adapted}
        heads = self._general, *self._heads.values()
        if any(len(head.weights) != self._embedder.width for head in heads):
            raise XhateError(f"{folder}: its heads are not its encoder's. Restore it from a copy.")

    def probabilities(self, passages: Sequence[Passage], languages: Sequence[str]) -> Floats:
        heads = (self._heads.get(language, self._general) for language in languages)
        logits = map(Head.logits, heads, self._embedder.vectors(passages))
        found: Floats = expit(np.concatenate([*logits]))
        return found
