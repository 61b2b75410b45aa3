"""Follow a rude word of another language with an English one, which the encoder knows.

A sentence encoder learns other languages from translations, which are mostly polite.
"""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from xhate_ray.reading.languages import may_be_in
from xhate_ray.reading.texts import cleaned

GLOSSARY_FILE = Path(__file__).with_suffix(".toml")
_GLOSSES = {"insults": "asshole", "swearing": "fuck", "ambiguous": "fuck"}
# To Python, the vowel signs of Devanagari and Thai are no letters.
_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0963\u0e31-\u0e4e])+")


@dataclass(frozen=True)
class WordList:
    language: str
    gloss: str
    words: str
    """They are separated by spaces, and a * stands for any letters."""
    letters: str = ""
    """If these are given, the words count only in a sentence that has one of them."""
    by_language: bool = False
    """Whether they count only in a sentence that may be in their language."""


Glossary = tuple[WordList, ...]
"""A word gets the gloss of the first list that has it."""


@cache
def read_glossary(path: Path = GLOSSARY_FILE, by_language: bool = True) -> Glossary:
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    lists = []
    for kind, gloss in _GLOSSES.items():
        for language, table in tables.items():
            if words := " ".join(table.get(kind, "").split()):
                letters = table["letters"] if kind == "ambiguous" else ""
                lists.append(WordList(language, gloss, words, letters, by_language))
    return tuple(lists)


class Glosser:
    def __init__(self, glossary: Glossary) -> None:
        self._any = pattern_of(one.words for one in glossary)
        self._lists = [(one, pattern_of([one.words])) for one in glossary]

    def __call__(self, sentence: str) -> str:
        @cache
        def applies(words: WordList) -> bool:
            if words.letters and set(sentence.lower()).isdisjoint(words.letters):
                return False
            return not words.by_language or may_be_in(words.language, sentence)

        def with_gloss(word: re.Match[str]) -> str:
            lower_case = _lower_case(word[0])
            if self._any.fullmatch(lower_case):
                for words, pattern in self._lists:
                    if pattern.fullmatch(lower_case) and applies(words):
                        return f"{word[0]} {words.gloss}"
            return word[0]

        return _WORD.sub(with_gloss, sentence)


def pattern_of(lists: Iterable[str]) -> re.Pattern[str]:
    """Return a pattern that fully matches any word of these lists, once it is in lower case."""
    words = _lower_case(cleaned(" ".join(lists))).split()
    return re.compile("|".join(map(re.escape, words)).replace(r"\*", ".*"))


def _lower_case(word: str) -> str:
    return word.replace("İ", "i").casefold()  # Python would keep this Turkish letter's dot apart.
