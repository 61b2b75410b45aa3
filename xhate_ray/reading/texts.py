"""Texts as a model is given them: in one Unicode form, and cut into sentences."""

import itertools
import re
import unicodedata
from collections.abc import Sequence

Place = tuple[int, int]
"""A part of a text is `text[start:end]`."""

# Unicode's default ignorable code points, and the control characters that are no white space.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
# It needs no language, which is often unknown, and no library whose rules could change.
_END = r"""[.!?؟।۔][)"'»«”“’]{0,3}(?=\s)|。|[!?](?=[\u3000-\u9fff])|$"""
_SENTENCE = re.compile(rf"\S.*?(?:{_END})", re.MULTILINE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_LONG_RUN = re.compile("[^\x00-\u02ff]{200,}")
_LONGEST_CLUSTER = 32  # Real writing puts fewer accents than this on a letter.


def cleaned(text: str) -> str:
    """Return the text without invisible characters, in Unicode's form NFKC."""
    return unicodedata.normalize("NFKC", _LONG_RUN.sub(_marks_in_order, _INVISIBLE.sub("", text)))


def _marks_in_order(run: re.Match[str]) -> str:
    """Sort the marks as normalising would, which itself takes quadratic time over a long row."""
    decomposed = "".join(unicodedata.normalize("NFKD", character) for character in run[0])
    rows = itertools.groupby(decomposed, lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(row, key=unicodedata.combining)) for _, row in rows)


def whole_characters(text: str) -> str:
    """Replace each half of a character, as in a text that was cut within an emoji."""
    return _SURROGATE.sub("\ufffd", text)


def sentences_in(text: str) -> list[Place]:
    """Return the places of the sentences and lines that hold a letter."""
    return [
        (found.start(), found.start() + len(found[0].rstrip()))
        for found in _SENTENCE.finditer(text)
        if any(map(str.isalpha, found[0]))
    ]


def as_written(text: str, places: Sequence[Place]) -> list[Place]:
    """Turn places in the cleaned text into places in the text itself."""
    if not places or cleaned(text) == text:
        return list(places)
    starts: list[int] = []  # For each cleaned character, where it begins and ends in the text.
    ends: list[int] = []
    tail = ""
    for index, character in enumerate(text):
        grown = cleaned(tail + character)
        added = len(grown) - len(tail)
        if ends and not grown.startswith(tail):  # It has merged with the one before.
            ends[-1] = index + 1
        starts += [index] * added
        ends += [index + 1] * added
        tail = grown[-_LONGEST_CLUSTER:]
    last = len(starts) - 1
    return [(starts[min(start, last)], ends[min(end - 1, last)]) for start, end in places]
