"""A way of reading, as one value. A step's key holds its digest, and an export holds all of it.

`reading.cutter` and `reading.pooling` carry it out, and no other code asks which way it is.
A field that is added later needs a default that gives the earlier behaviour.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from xhate_ray.reading.glossary import GLOSSARY_FILE, Glossary, read_glossary
from xhate_ray.scoring.metrics import Floats

Scope = Literal["first window", "windows", "windows and sentences", "sentences"]
_SCOPES = {
    "first window": "only a text's first tokens are scored",
    "windows": "all of a long text is scored",
    "windows and sentences": "each of a text's windows and sentences is scored",
    "sentences": "each sentence is read alone, and scored alone and within its window",
}


@dataclass(frozen=True)
class Reader:
    """The defaults are the papers' protocol: a text's first tokens, just as they were written."""

    scope: Scope = "first window"
    cleans: bool = False
    """Whether invisible characters are dropped, and Unicode is normalised."""
    respells: bool = False
    length_discount: float = 0
    """See `reading.pooling`."""
    averages_members_first: bool = False
    """Whether an ensemble is averaged within each passage, rather than on the whole text."""
    as_displayed: bool = False
    """Whether it reads what a person would see of a post. See `reading.display`."""
    context_tokens: int = 0
    """If this is set, it has the further readings of `reading.contexts`, of about this size."""
    glossary: Glossary = ()
    keyed_as: tuple[tuple[str, bool | float], ...] = ()
    """In the key of a step from before readers, these settings stand in the digest's place."""

    def discounts(self, roles: Sequence[int]) -> Floats:
        """Return what is subtracted from the logit of each span."""
        found: Floats = self.length_discount * np.log(np.bincount(np.array(roles, int))[[*roles]])
        return found

    def for_export(self) -> Self:
        """Return the reader of an export, which never cuts a text off."""
        if self.scope == "first window":
            return replace(self, scope="windows", cleans=True, averages_members_first=True)
        return replace(self, keyed_as=())

    @property
    def scores_sentences(self) -> bool:
        return self.scope in ("windows and sentences", "sentences")

    @property
    def joins_sentences(self) -> bool:
        """Whether a passage may have several parts, which the encoder must keep apart."""
        return self.scope == "sentences"

    @property
    def overhead(self) -> tuple[float, int]:
        """How many times the tokens of a text's first window it reads, and in how many passages."""
        return (1.8, 3) if self.scope == "windows and sentences" else (1, 1)

    @property
    def label(self) -> str:
        """A word for steps' names, which is empty for the protocol."""
        return "" if self == PROTOCOL else "whole"

    @property
    def phrases(self) -> list[str]:
        """The phrases with which a report or a card describes it."""
        phrases = ["texts are cleaned"] if self.cleans else []
        if self.as_displayed:
            phrases.append("markup, links, emoji and ornamental letters are read as plain words")
        if self.respells:
            phrases.append("spaced letters and leetspeak are respelled")
        if self.glossary:
            phrases.append("rude words on a model-written list are followed by an English one")
        phrases.append(_SCOPES[self.scope])
        return (
            [*phrases, "short neighbours are read together too"] if self.context_tokens else phrases
        )


PROTOCOL = Reader()


def reader_of_format_3(by_sentence: bool, length_discount: float | None) -> Reader:
    """Return the reader of whole texts that a stored step or export has, if it names none."""
    if length_discount is None:
        return Reader("windows", cleans=True)
    reader = Reader("windows and sentences", cleans=True, length_discount=length_discount)
    if not by_sentence:
        return reader
    glossary = read_glossary(GLOSSARY_FILE.with_name("glossary-format-3.toml"), by_language=False)
    return replace(reader, scope="sentences", respells=True, glossary=glossary)
