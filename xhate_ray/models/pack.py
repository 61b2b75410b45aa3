"""A batch of texts in one row, without padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Pack:
    """It stays in NumPy, so that indices are worked out without waiting for a GPU."""

    ids: Ints  # (tokens,)
    lengths: Ints  # (texts,)

    @classmethod
    def of(cls, texts: Sequence[NDArray[np.integer]]) -> Self:
        return cls(np.concatenate(texts, dtype=np.int64), np.array([len(text) for text in texts]))

    @property
    def starts(self) -> Ints:
        """Where each text's first token is."""
        return np.cumsum(self.lengths) - self.lengths

    @property
    def positions(self) -> Ints:
        """Each token's place in its own text."""
        return np.arange(len(self.ids)) - self.starts.repeat(self.lengths)

    def padded(self, pad_id: int) -> tuple[Ints, NDArray[np.bool_]]:
        """The usual (texts, longest) rectangle, and which of its places are real."""
        real = np.arange(self.lengths.max()) < self.lengths[:, None]
        ids = np.full(real.shape, pad_id)
        ids[real] = self.ids
        return ids, real
