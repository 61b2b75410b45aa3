"""Run an encoder through ONNX Runtime. Nothing here imports torch or transformers.

Each text runs alone. That needs no padding, and in int8 it keeps an answer from depending on the
texts beside it, since the activations' scale is taken anew for each call.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from xhate_ray.errors import INSTALL_ONNX, XhateError
from xhate_ray.pretrained.model_files import damaged
from xhate_ray.process import threads

GRAPH = "encoder.onnx"
PARTS = "parts"
"""A graph with this input keeps a passage's parts apart. It gives each token its part's number."""
T = TypeVar("T")
R = TypeVar("R")


class Graph:
    def __init__(self, folder: Path) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise XhateError(f"{folder} runs through ONNX Runtime. {INSTALL_ONNX}") from None
        options = onnxruntime.SessionOptions()
        # Running one text on each core is faster than running one text on all cores.
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            # Mapped from the disk, the weights would crash a server if their file were overwritten.
            if (weights := folder / f"{GRAPH}.data").exists():
                content = weights.read_bytes()
                options.add_external_initializers_from_files_in_memory(
                    [weights.name], [content], [len(content)]
                )
            self._session = onnxruntime.InferenceSession(
                (folder / GRAPH).read_bytes(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise damaged(folder / GRAPH, error) from None
        self._layers = [output.name for output in self._session.get_outputs()]
        self._takes_parts = PARTS in (given.name for given in self._session.get_inputs())
        self._threads = ThreadPoolExecutor(threads.available())
        self.width: int = self.states(np.zeros(3, dtype=np.int64))[0].shape[1]

    def states(self, ids: NDArray[np.integer], count: int = 1) -> list[NDArray[np.float32]]:
        """Return one text's states in up to `count` last layers, each (tokens, width)."""
        return self._run([ids], count)

    def last_states(self, parts: Sequence[NDArray[np.integer]]) -> NDArray[np.float32]:
        """Return the last states of parts that are each read alone: (tokens, width)."""
        if self._takes_parts:  # Each call reads all the weights, which costs as much as 5 tokens.
            return self._run(parts, 1)[0]
        return np.concatenate([self.states(part)[0] for part in parts])

    def _run(self, parts: Sequence[NDArray[np.integer]], count: int) -> list[NDArray[np.float32]]:
        inputs = {"ids": np.concatenate(parts, dtype=np.int64)[None]}
        if self._takes_parts:
            inputs[PARTS] = np.arange(len(parts)).repeat([*map(len, parts)])[None]
        return [layer[0] for layer in self._session.run(self._layers[-count:], inputs)]

    def map(self, function: Callable[[T], R], texts: Sequence[T]) -> list[R]:
        """Call a function that runs the graph for each text, on all cores."""
        return list(self._threads.map(function, texts))
