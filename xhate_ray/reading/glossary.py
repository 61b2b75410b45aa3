"""Follow a rude word of another language with an English one, which the encoder knows.

A sentence encoder learns other languages from translations, which are mostly polite.
A filter's results depend on `glossary.toml`, so a change needs a new `version` of its step.
"""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from xhate_ray.reading.texts import cleaned

_INSULT, _SWEARING = "asshole", "fuck"
# To Python, the vowel signs of Devanagari and Thai are no letters.
_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0963\u0e31-\u0e4e])+")


@dataclass(frozen=True)
class RudeWords:
    """One language's words. Those of a kind are separated by spaces."""

    insults: str
    swearing: str
    ambiguous: str = ""
    """These are harmless in another language, as "kurva" is a curve in Swedish."""
    letters: str = ""
    """A sentence with one of these letters is not in that other language."""


def glossed(sentence: str) -> str:
    letters = set(sentence.lower())
    patterns = [*_in_any_sentence()]
    patterns += [(words, _SWEARING) for own, words in _ambiguous() if not letters.isdisjoint(own)]

    def with_gloss(word: re.Match[str]) -> str:
        lower_case = _lower_case(word[0])
        for pattern, gloss in patterns:
            if pattern.fullmatch(lower_case):
                return f"{word[0]} {gloss}"
        return word[0]

    return _WORD.sub(with_gloss, sentence)


@cache
def rude_words() -> dict[str, RudeWords]:
    lists = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {language: RudeWords(**kinds) for language, kinds in lists.items()}


def pattern_of(lists: Iterable[str]) -> re.Pattern[str]:
    """Return a pattern that fully matches any word of these lists, once it is in lower case."""
    words = _lower_case(cleaned(" ".join(lists))).split()
    return re.compile("|".join(map(re.escape, words)).replace(r"\*", ".*"))


@cache
def _in_any_sentence() -> list[tuple[re.Pattern[str], str]]:
    languages = rude_words().values()
    return [
        (pattern_of(one.insults for one in languages), _INSULT),
        (pattern_of(one.swearing for one in languages), _SWEARING),
    ]


@cache
def _ambiguous() -> list[tuple[str, re.Pattern[str]]]:
    return [(one.letters, pattern_of([one.ambiguous])) for one in rude_words().values()]


def _lower_case(word: str) -> str:
    return word.replace("İ", "i").casefold()  # Python would keep this Turkish letter's dot apart.
