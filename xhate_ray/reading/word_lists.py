"""Find a community's own words and phrases in a post, as whole words in any letter case."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping
from copy import copy
from functools import cache
from typing import NamedTuple

from xhate_ray.reading.display import UNSPACED
from xhate_ray.reading.post import Post

Words = tuple[str, ...]
MOST_WORDS = 20


class Match(NamedTuple):
    start: int
    end: int
    entry: str


class Listed(NamedTuple):
    """The entries that a post holds. Each is empty if there is none."""

    allowed: str = ""
    denied: str = ""
    denied_in_quote: str = ""

    def denied_by(self, with_quotes: bool) -> str:
        return self.denied or (self.denied_in_quote if with_quotes else "")


@cache
def _word() -> re.Pattern[str]:
    """A sign is a word of its own, and so is each letter of a script without spaces."""
    marks = "".join(x for x in map(chr, range(2**16)) if unicodedata.category(x)[0] == "M")
    return re.compile(rf"(?:[^\W_{UNSPACED}][{marks}]*)+|\S")


def words_of(text: str) -> Words:
    return tuple(map(_folded, _word().findall(text)))


def _folded(word: str) -> str:
    """Turkish capitals lose or gain a dot, so all four of those letters count as one."""
    return word.replace("İ", "i").casefold().replace("\u0131", "i").replace("\u2019", "'")


class WordLists:
    def __init__(self, allow: Mapping[Words, str], deny: Mapping[Words, str]) -> None:
        """Each maps an entry's words to the entry as it was written."""
        self._allow, self._deny = allow, deny
        self._beginnings = {x[:n] for x in (*allow, *deny) for n in range(1, len(x) + 1)}

    def __call__(self, post: Post) -> tuple[Post, Listed]:
        """Return the post without its allowed words, and the entries that it holds."""
        if not self._beginnings:
            return post, Listed()
        found = [*self._phrases(post.text)]
        allowed = [Match(*place, self._allow[x]) for place, x in found if x in self._allow]
        reach = _furthest_ends(allowed, len(post.text))
        is_quoted = _furthest_ends([Match(*place, "") for place in post.quotes], len(post.text))
        # An allowed phrase excuses a denied word within it, but not a longer one around it.
        denied = [
            Match(start, end, self._deny[words])
            for (start, end), words in found
            if words in self._deny and reach[start] < end
        ]
        own = next((one.entry for one in denied if is_quoted[one.start] < one.end), "")
        quoted = next((one.entry for one in denied if is_quoted[one.start] >= one.end), "")
        if not allowed:
            return post, Listed("", own, quoted)
        masked = copy(post)  # Spaces take their place, so that all offsets stay as they are.
        masked.text = "".join(" " if reach[at] > at else x for at, x in enumerate(post.text))
        return masked, Listed(allowed[0].entry, own, quoted)

    def _phrases(self, text: str) -> Iterator[tuple[tuple[int, int], Words]]:
        """Yield each run of words that begins an entry, with its place."""
        found = [*_word().finditer(text)]
        words = tuple(_folded(one[0]) for one in found)
        for first in range(len(words)):
            last = first
            while last < len(words) and words[first : last + 1] in self._beginnings:
                yield (found[first].start(), found[last].end()), words[first : last + 1]
                last += 1


def _furthest_ends(matches: list[Match], length: int) -> list[int]:
    """For each character, return how far a match that starts there or earlier reaches."""
    ends = [0] * length
    for match in matches:
        ends[match.start] = max(ends[match.start], match.end)
    return list(itertools.accumulate(ends, max))
