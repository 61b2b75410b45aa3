"""Run an export's encoder through ONNX Runtime, and what follows it in NumPy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.special import expit

from xhate_ray.models.onnx_graph import Graph
from xhate_ray.predicting.manifest import HEAD_WEIGHTS
from xhate_ray.pretrained.model_files import damaged
from xhate_ray.reading.passages import Passage
from xhate_ray.scoring.metrics import Floats


class OnnxEmbedder:
    def __init__(self, folder: Path) -> None:
        self._graph = Graph(folder)
        self.width = self._graph.width

    def vectors(self, passages: Sequence[Passage]) -> list[NDArray[np.float32]]:
        return self._graph.map(self._of_spans, passages)

    def _of_spans(self, passage: Passage) -> NDArray[np.float32]:
        states = self._graph.last_states(passage.parts)
        means = np.stack([states[start:end].mean(axis=0) for start, end in passage.spans])
        vectors: NDArray[np.float32] = means / np.linalg.norm(means, axis=1, keepdims=True)
        return vectors


class OnnxLinearClassifier:
    """The paper's head, which is one linear layer on the first token."""

    def __init__(self, folder: Path) -> None:
        self._graph = Graph(folder)
        try:
            stored = load_file(folder / HEAD_WEIGHTS)
            self._weights = np.diff(stored["head.1.weight"], axis=0).reshape(self._graph.width)
            self._bias = np.diff(stored["head.1.bias"]).item()
        except (OSError, SafetensorError, LookupError, ValueError) as error:
            raise damaged(folder / HEAD_WEIGHTS, error) from None
        if not np.isfinite(self._weights.sum() + self._bias):
            raise damaged(folder / HEAD_WEIGHTS, "it holds values that are no numbers")

    def probabilities(self, passages: Sequence[Passage]) -> Floats:
        found: Floats = expit(self._graph.map(self._logit, passages))
        return found

    def _logit(self, passage: Passage) -> float:
        (states,) = self._graph.states(passage.ids)
        return float(states[0] @ self._weights + self._bias)
