"""Tokens that an encoder is given together, and the spans of them that are scored."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from xhate_ray.reading.post import Post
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


WINDOW, SENTENCE, CONTEXT = range(3)
"""These are a span's roles. A context is neighbouring sentences that are read together."""
QUOTED = 3
"""Within a quote, this is added to the role."""


class Passages(NamedTuple):
    """All that is read of one text. An empty text has nothing."""

    all: Sequence[Passage] = ()
    roles: Sequence[int] = ()
    """There is one for each span of each passage."""
    places: Mapping[int, Place] = {}
    """This maps the index of a span that is a sentence to its place in `post`."""
    post: Post | None = None

    @classmethod
    def alone(cls, passages: Iterable[Passage], role: int, place: Place | None = None) -> Self:
        passages = [*passages]
        places = dict.fromkeys(range(len(passages)), place) if place else {}
        return cls(passages, [role] * len(passages), places)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        passages, roles, places = list[Passage](), list[int](), dict[int, Place]()
        for part in parts:
            places |= {len(roles) + span: place for span, place in part.places.items()}
            passages += part.all
            roles += part.roles
        return cls(passages, roles, places)

    @property
    def windows(self) -> int:
        return sum(role % QUOTED == WINDOW for role in self.roles)

    def is_read_as(self, other: Self) -> bool:
        ours, theirs = ([one.ids.tobytes() for one in some.all] for some in (self, other))
        return ours == theirs
