"""Tell a text's language: by a library, or by a profile where the library cannot name it.

A profile is a naive Bayes model of tokens. An encoder's vectors would not do, since they are
trained to hide the language.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import metadata
from typing import Any, Final, Literal, Self

import numpy as np
from numpy.typing import NDArray

from xhate_ray.errors import XhateError
from xhate_ray.reading.texts import cleaned

LIBRARY: Final = "pycld2 0.42"
Method = Literal["", "pycld2 0.42", "profiles", "nearest profile"]
"""Exports before format 4 have only profiles, and some take any text for the nearest one's."""
MOST_TEXTS = 5000
"""A language's profile is built from at most this many texts. More do not improve it."""
_UNSEEN_SHARE, _VOCABULARY = 0.1, 250_000  # These smooth the tokens that a profile lacks.
_REJECTED_SHARE = 0.02  # This share of a language's own texts falls below its cut-off.
# The library would take a link or a handle for words, and refuses control characters.
_NO_WORDS = re.compile(
    r"(?:https?://|www\.|@)\S+|\b(?:RT|http)\b|[\x00-\x1f\x7f-\x9f]", re.IGNORECASE
)
_FEW_WORDS = 4
_SCRIPT = re.compile(r"[-_](latn|cyrl|arab|deva)\b")
_SPELLINGS = [
    {"hr", "bs", "sr"},
    {"id", "ms"},
    {"no", "nb", "nn"},
    {"he", "iw"},
    {"jv", "jw"},
    {"tl", "fil"},
]
"""The codes of a set stand for one language, or for some that short texts cannot tell apart."""

Tokens = NDArray[np.integer]
"""A text's distinct tokens, without those that every text is given."""


@dataclass(frozen=True)
class Profile:
    tokens: Tokens
    counts: NDArray[np.integer]
    """Each token occurs in this many texts."""
    least: NDArray[np.floating]
    """This holds one number: a text with a lower likeness is not taken for this language."""
    decides: bool = True
    """A profile of a language that the library names only keeps its texts from the others."""

    @classmethod
    def of(cls, texts: Sequence[Tokens], decides: bool = True) -> Self:
        tokens, counts = np.unique(np.concatenate(texts), return_counts=True)
        total = int(counts.sum())
        # Leave each text out of the counts that score it, as a new text would be.
        own = [
            _likeness(counts[np.searchsorted(tokens, text)] - 1, total - len(text))
            for text in texts
            if len(text)
        ]
        return cls(tokens, counts, np.quantile(own or [0.0], [_REJECTED_SHARE]), decides)

    def likeness(self, text: Tokens) -> float:
        if not len(text) or not len(self.tokens):
            return -np.inf
        places = np.searchsorted(self.tokens, text).clip(max=len(self.tokens) - 1)
        return _likeness(self.counts[places] * (self.tokens[places] == text), self.counts.sum())


@dataclass(frozen=True)
class Detector:
    method: Method
    languages: Sequence[str]
    """It names only these."""
    profiles: Mapping[str, Profile]

    def __call__(self, text: str, tokens: Tokens) -> tuple[str, bool]:
        """Return the language to answer the text in, which may be none, and whether it is sure."""
        nearest, is_sure = self._by_profile(tokens)
        if self.method == "nearest profile":
            return nearest, is_sure
        if self.method == "profiles":
            return nearest if is_sure else "", is_sure
        if is_sure and self.profiles[nearest].decides:
            return nearest, True
        named = known_as(code_of(text), self.languages)
        return named, bool(named)

    def stand_in(self, tokens: Tokens) -> str:
        """Return the language to answer a text in whose stated language is not known."""
        return self._by_profile(tokens)[0] if self.method == "nearest profile" else ""

    def _by_profile(self, tokens: Tokens) -> tuple[str, bool]:
        if not any(profile.decides for profile in self.profiles.values()):
            return "", False
        likeness = {name: profile.likeness(tokens) for name, profile in self.profiles.items()}
        nearest = max(likeness, key=likeness.__getitem__)
        return nearest, bool(likeness[nearest] >= self.profiles[nearest].least[0])


def code_of(text: str, guesses: bool = True) -> str:
    """Return the library's code for a text's language, or an empty string."""
    words = "".join(filter(str.isprintable, _NO_WORDS.sub(" ", cleaned(text))))
    code: str = _library().detect(words, isPlainText=True, bestEffort=guesses)[2][0][1]
    return "" if code == "un" else code.lower()


@lru_cache(maxsize=1024)
def name_if_other(code: str, languages: tuple[str, ...]) -> str:
    """Return the English name of a language that is not among these, or else an empty string."""
    if not code or known_as(code, languages):
        return ""
    names = {own.lower(): name for name, own in reversed(_library().LANGUAGES)}
    name: str = names.get(known_as(code, [*names]), "")
    return name.removeprefix("X_").replace("_", " ").title() or code


def may_be_in(language: str, text: str) -> bool:
    """Return whether the library takes the text for this language, or has too little to go by."""
    if known_as(code_of(text), [language]):
        return True
    is_latin = all(letter < "\u0250" or not letter.isalpha() for letter in text)
    if sure := code_of(text, guesses=False):
        return sure == "en" and bool(
            _SCRIPT.search(language)
        )  # It takes most of those for English.
    return not is_latin or len(text.split()) <= _FEW_WORDS or bool(_SCRIPT.search(language))


def known_as(code: str, languages: Sequence[str]) -> str:
    """Return the name among `languages` for a detected code, or an empty string."""
    if name := stated_as(code, languages):
        return name
    codes = next((same for same in _SPELLINGS if base_of(code) in same), {base_of(code)})
    # A name such as hi-latn is that of another script than the library knows it in.
    alike = (name for name in languages if base_of(name) in codes and not _SCRIPT.search(name))
    return next(alike, "")


def stated_as(code: str, languages: Sequence[str]) -> str:
    """Return the name among `languages` for a code. pt-BR counts as pt, unless both are there."""
    # Training languages whose texts were not told apart share one name, joined by "+".
    names = {part: name for name in languages for part in name.split("+")}
    names |= {name: name for name in languages}
    code = code.strip().lower()
    return names.get(code) or names.get(base_of(code), "")


def base_of(code: str) -> str:
    return re.split("[-_]", code)[0]


def is_named_by_library(language: str, texts: Sequence[str]) -> bool:
    return 2 * sum(bool(known_as(code_of(text), [language])) for text in texts) > len(texts)


def has_code(language: str) -> bool:
    """Return whether the library ever names this language."""
    codes = dict(_library().LANGUAGES)
    return any(known_as(codes[name].lower(), [language]) for name in _library().DETECTED_LANGUAGES)


@cache
def _library() -> Any:
    import pycld2

    if f"pycld2 {metadata.version('pycld2')}" != LIBRARY:
        wanted = LIBRARY.replace(" ", "==")
        raise XhateError(f"this model's answers depend on {LIBRARY}. Run: pip install {wanted}")
    return pycld2


def _likeness(counts: NDArray[np.integer], total: int) -> float:
    """Return the mean log probability of a text's tokens."""
    seen = (1 - _UNSEEN_SHARE) * counts / max(1, total)
    return float(np.log(seen + _UNSEEN_SHARE / _VOCABULARY).mean())
