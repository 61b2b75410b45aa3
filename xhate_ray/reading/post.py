"""A text that is being rewritten, and that still knows where each of its parts was written."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from xhate_ray.reading.texts import Place, as_written, cleaned

Edit = tuple[int, int, str]
"""The text's part from one index to the other is replaced with the string."""


class Post:
    def __init__(self, text: str) -> None:
        self.text = text
        self.quotes: list[Place] = []
        self._ways_back: list[Callable[[Sequence[Place]], list[Place]]] = []

    @property
    def own(self) -> list[Place]:
        """The stretches around the quotes."""
        cuts = [0, *itertools.chain(*self.quotes), len(self.text)]
        return [*zip(cuts[::2], cuts[1::2], strict=True)]

    @property
    def own_words(self) -> str:
        """The text without its quotes, or all of it if it has nothing else."""
        return " ".join(self.text[start:end] for start, end in self.own).strip() or self.text

    def clean(self) -> None:
        self._ways_back.append(partial(as_written, self.text))
        self.text = cleaned(self.text)

    def replace(self, pattern: re.Pattern[str], new: str | Callable[[re.Match[str]], str]) -> None:
        found = pattern.finditer(self.text)
        self.edit((*one.span(), new if isinstance(new, str) else new(one)) for one in found)

    def edit(self, edits: Iterable[Edit]) -> None:
        """Make edits, which are in the text's order and do not overlap."""
        pieces, moves, read, length = [], [], 0, 0
        for start, end, new in edits:
            if new != self.text[start:end]:
                length += start - read
                moves.append((length, length + len(new), start, end))
                pieces += [self.text[read:start], new]
                read, length = end, length + len(new)
        if moves:
            self.text = "".join([*pieces, self.text[read:]])
            self._ways_back.append(partial(_before, moves))

    def as_written(self, places: Sequence[Place]) -> list[Place]:
        """Turn places in the text as it is now into places in the text as it came."""
        for way_back in reversed(self._ways_back):
            places = way_back(places)
        return [*places]


def _before(moves: list[tuple[int, int, int, int]], places: Sequence[Place]) -> list[Place]:
    """Each move has a replacement's start and end, and those of what it has replaced."""

    def source_of(index: int) -> Place:
        if not (after := bisect_right(moves, index, key=lambda move: move[0])):
            return index, index + 1
        _, new_end, start, end = moves[after - 1]
        if index < new_end:
            return start, end
        return end + index - new_end, end + index - new_end + 1

    return [(source_of(start)[0], source_of(end - 1)[1]) for start, end in places]
