"""Tokens that an encoder is given together, and the spans of them that are scored."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from xhate_ray.reading.texts import Place

Ids = NDArray[np.int32]
Spans = NDArray[np.int64]
"""Each row holds the index of a span's first token, and the index after its last."""


class Passage(NamedTuple):
    ids: Ids
    sentences: Spans = np.zeros((0, 2), dtype=np.int64)
    """If there are any, they cover the passage. Each is read as if it stood alone, and scored."""

    @classmethod
    def of_sentences(cls, sentences: list[Ids]) -> Self:
        """Join sentences, each of which has its own special tokens."""
        bounds = np.cumsum([0, *map(len, sentences)])
        return cls(np.concatenate(sentences), np.column_stack([bounds[:-1], bounds[1:]]))

    @property
    def parts(self) -> list[Ids]:
        """A token attends only to those of its own part."""
        return np.split(self.ids, self.sentences[1:, 0])

    @property
    def spans(self) -> Spans:
        """The whole passage, and then each of its sentences."""
        return np.vstack([[0, len(self.ids)], self.sentences])


class Passages(NamedTuple):
    windows: Sequence[Passage] = ()
    """These cover the text."""
    sentences: Sequence[Passage] = ()
    """These are read alone. A text of one sentence has none, and one that is too long several."""
    places: Sequence[Place] = ()
    """This says where each scored sentence, or else the only one, stands in the prepared text."""

    @property
    def all(self) -> list[Passage]:
        return [*self.windows, *self.sentences]

    def is_read_as(self, other: Self) -> bool:
        ours, theirs = ([one.ids.tobytes() for one in some.all] for some in (self, other))
        return ours == theirs

    def divided(self, rows: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Take a row for each span of each passage, and return the windows' and the sentences'."""
        of_windows, of_sentences = rows[: len(self.windows)], rows[len(self.windows) :]
        within = [spans[1:] for spans in of_windows]
        return np.array([spans[0] for spans in of_windows]), np.concatenate(
            [*within, *of_sentences]
        )
