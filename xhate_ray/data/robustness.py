"""How a classifier's flags hold up when labelled posts are changed as `data.changes` says."""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from xhate_ray.data import changes
from xhate_ray.data.benchmark import LabelledTexts

AS_WRITTEN, QUOTED_ABUSE = "as written", "quoted in a polite reply"
Flag = Callable[[Sequence[str]], Sequence[bool]]
"""A function that says for each text whether a model flags the poster's own words."""

_POSTS_AT_ONCE = 16


class Effect(NamedTuple):
    """These are percentages, or NaN where there is no text to count."""

    found: float
    still_found: float
    """This counts only the abuse that is found as it was written."""
    harmless_flagged: float
    newly_flagged: float
    """This is the share of harmless texts that are flagged only after the change."""


def effects(flag: Flag, posts: LabelledTexts, seed: int) -> dict[str, Effect]:
    forms: dict[str, changes.Change] = {AS_WRITTEN: lambda text, _: text}
    forms |= changes.CHANGES | {QUOTED_ABUSE: changes.quoted_in_a_polite_reply}
    found: list[bool] = []
    # A post's forms go together, since a model often reads several of them alike.
    for start in range(0, len(posts.texts), _POSTS_AT_ONCE):
        some = posts.texts[start : start + _POSTS_AT_ONCE]
        found += flag([x(text, Random(f"{seed} {text}")) for text in some for x in forms.values()])
    flags = dict(zip(forms, np.reshape(found, (-1, len(forms))).T, strict=True))
    is_abusive, before = np.equal(posts.labels, 1), flags[AS_WRITTEN]
    replies = _percent(flags.pop(QUOTED_ABUSE)[is_abusive])
    return {
        name: Effect(
            _percent(after[is_abusive]),
            _percent(after[is_abusive & before]),
            _percent(after[~is_abusive]),
            _percent((after & ~before)[~is_abusive]),
        )
        for name, after in flags.items()
    } | {QUOTED_ABUSE: Effect(math.nan, math.nan, replies, replies)}


def _percent(flags: np.ndarray) -> float:
    return 100 * float(flags.mean()) if len(flags) else math.nan
