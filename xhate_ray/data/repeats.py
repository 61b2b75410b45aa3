"""The rules by which two texts count as the same, and how a repeated text gets one label.

*Repeats* differ only in case, spacing or Unicode form, and count as one text. *Near duplicates*
also differ in punctuation, handles or links. They stay texts of their own, but a model that has
learnt one has seen the answer to the other.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from xhate_ray.data.benchmark import AsRead, LabelledTexts
from xhate_ray.data.kinds import UNKNOWN

_ENTITY = re.compile(r"&#?\w{1,8};")
_LINK_OR_HANDLE = re.compile(r"(?:https?://|\bwww\.)[!-~]+|(?<![a-z0-9])@[a-z0-9_]+")
_AFTER_SENTENCE = re.compile(r"(?<=[.!?।。؟]) ")
_RETWEET = re.compile(r"\brt\b")

Spelling = Callable[[str], str]
"""A function that gives one form to all the texts that count as the same."""


def normalised(text: str) -> str:
    """Return a form that is equal for texts that differ only in case, spacing or Unicode form."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(folded.split())


def bare(text: str) -> str:
    """Return a form that is equal for near duplicates: the letters and digits of its own words.

    Exports store digests of this form, so a change to it needs a new format for those.
    """
    plain = normalised(_ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
    own = _RETWEET.sub("", _LINK_OR_HANDLE.sub("", plain))
    return "".join(filter(_is_of_a_word, own)) or own.replace(" ", "") or plain


@cache
def _is_of_a_word(character: str) -> bool:
    is_variation_selector = "\ufe00" <= character <= "\ufe0f"  # It is a mark, and follows emoji.
    return unicodedata.category(character)[0] in "LMN" and not is_variation_selector


def pieces(text: str) -> list[str]:
    """Normalise a text and cut it at sentences' ends. Unlike a sentence splitter, ignore case."""
    return _AFTER_SENTENCE.split(normalised(text))


def majority(votes: Sequence[int]) -> int | None:
    """Return the class with more votes, or None in a tie."""
    return None if 2 * sum(votes) == len(votes) else int(2 * sum(votes) > len(votes))


def known_majority(votes: Sequence[int]) -> int:
    """Return a kind's label by the votes that are known. A tie is unknown too."""
    found = majority([vote for vote in votes if vote != UNKNOWN])
    return UNKNOWN if found is None else found


def rows_by_text(texts: Sequence[str]) -> list[list[int]]:
    rows: dict[str, list[int]] = {}
    for row, text in enumerate(texts):
        rows.setdefault(normalised(text), []).append(row)
    return list(rows.values())


def each_text_once(data: LabelledTexts, originals: Sequence[str] = ()) -> LabelledTexts:
    """Keep each text's first row, with the label of most of its rows. A tie is left out.

    Texts of a translation are the same if their `originals` are.
    """
    labels, repeats = {}, []
    for rows in rows_by_text(originals or data.texts):
        if (label := majority([data.labels[row] for row in rows])) is not None:
            labels[rows[0]] = label
            repeats.append([row for row in rows if data.labels[row] == label])
    if len(labels) == len(data.texts):
        return data
    dropped = tuple(row for row in range(len(data.texts)) if row not in labels)
    as_read = AsRead(data.digest, dropped)
    kinds = {
        name: tuple(known_majority([values[row] for row in rows]) for rows in repeats)
        for name, values in data.kinds.items()
    }
    return replace(
        data.rows([*labels]), labels=tuple(labels.values()), as_read=as_read, kinds=kinds
    )
