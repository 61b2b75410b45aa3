"""The vectors that encodings have stored, looked up by their texts."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xhate_ray import heartbeat
from xhate_ray.data.splits import encoded
from xhate_ray.errors import XhateError
from xhate_ray.files import shared_disk
from xhate_ray.reading.pooling import text_logit
from xhate_ray.reading.reader import Reader
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps.encoding import Encoding
from xhate_ray.store.folder import ResultsFolder

_VECTORS, _PASSAGES = "vectors.npy", "passages.npy"


def texts_to_encode(step: Encoding, folder: ResultsFolder) -> dict[str, bool]:
    """Return a step's distinct texts in their stored order, and whether each is ever scored."""
    first, dev = encoded(step, folder.texts)
    return dict.fromkeys(first.texts, step.use == "all") | dict.fromkeys(dev.texts, True)


def write_vectors(
    step_folder: Path, vectors: NDArray[np.float32], passages: NDArray[np.int32]
) -> None:
    """`passages` says of each vector: its text's index, whether it is a sentence, its tokens."""
    with heartbeat.transfer(vectors.nbytes):
        np.save(step_folder / _VECTORS, vectors, allow_pickle=False)
        np.save(step_folder / _PASSAGES, passages, allow_pickle=False)


class TextVectors(NamedTuple):
    windows: NDArray[np.float32]
    sentences: NDArray[np.float32]


class VectorSource:
    """The vectors of texts' windows and sentences, for heads to learn from and to score."""

    reader: Reader

    def lookup(self, texts: Sequence[str]) -> Sequence[TextVectors]:
        raise NotImplementedError

    def of(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return the vectors of the texts' first windows, which heads learn from."""
        return np.stack([text.windows[0] for text in self.lookup(texts)])

    def logits(self, texts: Sequence[str], head: Callable[[Floats], Floats]) -> Floats:
        """Return each text's logit, from those that `head` gives its passages' vectors."""
        found = self.lookup(texts)
        return np.array([text_logit(self.reader, *map(head, text)) for text in found])


class Vectors(VectorSource):
    def __init__(self, folder: ResultsFolder, encodings: Sequence[Encoding]) -> None:
        self.reader = encodings[0].reader
        self._of_text: dict[str, TextVectors] = {}
        for step in encodings:
            place = folder.of(step)
            shared_disk.wait_for(place)
            try:
                self._add(texts_to_encode(step, folder), *_read(place))
            except (ValueError, EOFError, FileNotFoundError):
                raise XhateError(
                    f"{place / _VECTORS} is missing or damaged. Move {place.name} out of the "
                    "results folder, and the next run makes it again."
                ) from None

    def lookup(self, texts: Sequence[str]) -> list[TextVectors]:
        return [self._of_text[text] for text in texts]

    def _add(self, texts: dict[str, bool], vectors: NDArray[np.float32], facts: np.ndarray) -> None:
        cuts = np.flatnonzero(np.diff(facts[:, 0])) + 1
        parts = zip(texts.items(), np.split(vectors, cuts), np.split(facts, cuts), strict=True)
        for (text, is_scored), own, about in parts:
            if is_scored or text not in self._of_text:
                windows = len(own) - about[:, 1].sum()
                self._of_text[text] = TextVectors(own[:windows], own[windows:])


def _read(place: Path) -> tuple[NDArray[np.float32], np.ndarray]:
    with heartbeat.transfer((place / _VECTORS).stat().st_size):
        vectors = np.load(place / _VECTORS, allow_pickle=False)
    if not shared_disk.exists(place / _PASSAGES):  # An earlier release stored one for each text.
        return vectors, np.column_stack([np.arange(len(vectors)), np.zeros(len(vectors), int)])
    facts = np.load(place / _PASSAGES, allow_pickle=False)
    if len(facts) != len(vectors):
        raise ValueError("the two files do not match")
    return vectors, facts
