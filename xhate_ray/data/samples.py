"""Seeded samples of labelled texts: what the quick recipe encodes, and what few-shot runs learn.

Texts are ordered by a hash of their own. So a smaller sample lies within a larger one, and a text
keeps its place when the file grows or is sorted.
"""

import hashlib
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.repeats import Spelling

_DEV_TEXTS_OF_A_CLASS = 50  # A sample of a dev set keeps this many of each class, if it can.


def shuffled_rows(data: LabelledTexts, seed: int) -> list[int]:
    key = str(seed).encode()
    ranks = [hashlib.blake2b(text.encode(), key=key).digest() for text in data.texts]
    return sorted(range(len(ranks)), key=ranks.__getitem__)


def rare_kinds_first(data: LabelledTexts) -> list[int]:
    """Shuffle the rows, and let each kind take its turn, so that a sample holds the rare ones."""
    shuffled = shuffled_rows(data, 0)
    of_kinds = [[row for row in shuffled if values[row] == 1] for values in data.kinds.values()]
    turns = itertools.chain(*itertools.zip_longest(*of_kinds, shuffled))
    return [row for row in dict.fromkeys(turns) if row is not None]


def drawn(data: LabelledTexts, size: int, seed: int) -> LabelledTexts:
    """Draw `size` texts regardless of their labels, as when picking texts to be labelled."""
    return data.rows(shuffled_rows(data, seed)[:size])


def balanced(data: LabelledTexts, most: int) -> LabelledTexts:
    """Sample up to `most` texts, half from each class as far as the rarer class allows."""
    harmless, abusive = data.labels.count(0), data.labels.count(1)
    of_abusive = min(abusive, max(most // 2, most - harmless))
    return _of_each_class(data, rare_kinds_first(data), [most - of_abusive, of_abusive], most)


def proportional(data: LabelledTexts, most: int, fewest_of_a_class: int) -> LabelledTexts:
    """Sample about `most` texts, stratified by class, or more if a class would have too few."""
    counts = Counter(data.labels)
    if not counts:
        return data
    share = max(most / len(data.labels), fewest_of_a_class / min(counts.values()))
    limits = [round(share * counts[label]) for label in (0, 1)]
    return _of_each_class(data, shuffled_rows(data, 0), limits, most)


def for_dev(data: LabelledTexts, most: int) -> LabelledTexts:
    return proportional(data, most, _DEV_TEXTS_OF_A_CLASS)


def by_position(data: LabelledTexts, most: int) -> LabelledTexts:
    """Sample rows by their numbers alone, so that a translation keeps the rows of its original."""
    if len(data.texts) <= most:
        return data
    ranks = [hashlib.blake2b(b"%d" % row).digest() for row in range(len(data.texts))]
    rows = sorted(sorted(range(len(ranks)), key=ranks.__getitem__)[:most])
    note = f"Each test set of more than {most:,} texts is cut to a seeded sample of that size."
    return replace(data.rows(rows), notes=(*data.notes, note))


def folds_of(data: LabelledTexts, folds: int, seed: int, spelling: Spelling) -> list[list[int]]:
    """Return the rows of each stratified fold. Texts of one `spelling` are in the same fold."""
    fold_of: dict[str, int] = {}
    found: list[list[int]] = [[] for _ in range(folds)]
    for row in sorted(shuffled_rows(data, -seed), key=data.labels.__getitem__):
        found[fold_of.setdefault(spelling(data.texts[row]), len(fold_of) % folds)].append(row)
    return [rows for rows in found if rows]


def _of_each_class(
    data: LabelledTexts, order: list[int], limits: Sequence[int], unless_within: int
) -> LabelledTexts:
    if len(data.labels) <= unless_within:
        return data
    taken, rows = Counter[int](), []
    for row in order:
        taken[data.labels[row]] += 1
        if taken[data.labels[row]] <= limits[data.labels[row]]:
            rows.append(row)
    return data.rows(rows)
