"""Kinds of abuse, such as threats. A text may have several, and a missing label is unknown."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

UNKNOWN = -1
FEWEST_OF_A_KIND = 5
"""A kind is learnt only from so many texts that have it, and as many that lack it."""
Kinds = dict[str, tuple[int, ...]]
"""This maps each kind to each text's label: 1, 0 or `UNKNOWN`."""


def joined_kinds(parts: Sequence[Mapping[str, Sequence[int]]], sizes: Sequence[int]) -> Kinds:
    """Concatenate the kinds of several sets. A kind is unknown in a set that lacks it."""
    names = dict.fromkeys(name for part in parts for name in part)
    pairs = [*zip(parts, sizes, strict=True)]
    return {
        name: tuple(x for part, size in pairs for x in part.get(name, (UNKNOWN,) * size))
        for name in names
    }


def learnable(kinds: Kinds) -> Kinds:
    return {
        name: values
        for name, values in sorted(kinds.items())
        if min(values.count(0), values.count(1)) >= FEWEST_OF_A_KIND
    }


def are_classes(kinds: Kinds, abusive: Sequence[int]) -> bool:
    """Return whether each abusive text has just one kind, wherever all of its labels are known."""
    if len(kinds) < 2:
        return False
    labels = np.array([*kinds.values()])  # (kinds, texts)
    known = (labels != UNKNOWN).all(axis=0)
    is_abusive = np.array(abusive)[known]
    return bool(is_abusive.any() and (labels[:, known].sum(axis=0) == is_abusive).all())


def loss_weights(values: Sequence[int], abusive: Sequence[int]) -> NDArray[np.float64]:
    """Return each text's weight in a kind's loss. They sum to 1, and an unknown label has none.

    Texts with the kind have half. Abusive and harmless texts without it share the rest alike, or
    else the many harmless ones would teach only what abuse is.
    """
    labels, is_abusive = np.array(values), np.array(abusive, dtype=bool)
    lacking = [
        rows for rows in ((labels == 0) & is_abusive, (labels == 0) & ~is_abusive) if rows.any()
    ]
    weights = (labels == 1) / (2 * (labels == 1).sum())
    for rows in lacking:
        weights += rows / (2 * len(lacking) * rows.sum())
    found: NDArray[np.float64] = weights
    return found
