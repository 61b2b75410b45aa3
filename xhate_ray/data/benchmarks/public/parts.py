"""Turn a set's published files into its training, dev and test texts.

A test set stays as it was published, less its empty texts. Its texts and their near duplicates are
dropped from dev and training, and those of dev from training.
"""

import fnmatch
import hashlib
from collections import defaultdict

from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.benchmarks.public.declarations import PublicSet
from xhate_ray.data.benchmarks.public.layouts import Fetch, Row, rows_of
from xhate_ray.data.kinds import UNKNOWN
from xhate_ray.data.repeats import bare
from xhate_ray.data.splits import DEV_SHARE, hold_out
from xhate_ray.steps.set_names import Part

_TEST_SHARE = 5  # A test set that is split off gets one in this many texts.


def parts_of(declared: PublicSet, fetch: Fetch) -> dict[Part, LabelledTexts]:
    parts = {part: published(declared, name, fetch, part) for part, name in declared.files.items()}
    if "test" not in parts and declared.test_languages:
        parts["train"], parts["test"] = hold_out(parts["train"], _TEST_SHARE, 1)
    if "dev" not in parts:
        parts["train"], parts["dev"] = hold_out(parts["train"], DEV_SHARE, 1)
    held = set(declared.held_elsewhere)
    if "test" in parts:
        held.update(map(fingerprint, parts["test"].texts))
    parts["dev"] = parts["dev"].where(lambda text: fingerprint(text) not in held)
    held.update(map(fingerprint, parts["dev"].texts))
    parts["train"] = parts["train"].where(lambda text: fingerprint(text) not in held)
    return parts


def fingerprint(text: str) -> str:
    """Return a short digest that a text shares with its near duplicates."""
    return hashlib.blake2b(bare(text).encode(), digest_size=6).hexdigest()


def published(declared: PublicSet, name: str, fetch: Fetch, part: Part) -> LabelledTexts:
    """Read one of the authors' parts."""
    rows = [row for row in rows_of(declared, name, fetch) if row[declared.text_column].strip()]
    for column, value in declared.without.items():
        rows = [row for row in rows if row[column] != value]
    if declared.part_column:
        rows = [row for row in rows if row[declared.part_column] == part]
    if not declared.sample:
        return _labelled(declared, rows)
    by_value = defaultdict(list)
    for row in rows:
        by_value[row[declared.sample.by]].append(row)
    each = (_labelled(declared, some) for some in by_value.values())
    return LabelledTexts.joined([samples.balanced(one, declared.sample.most) for one in each])


def _labelled(declared: PublicSet, rows: list[Row]) -> LabelledTexts:
    if declared.only_class is not None:
        labels: list[int] = [declared.only_class] * len(rows)
    elif declared.votes:
        pairs = zip(
            _votes(rows, declared.votes.abusive), _votes(rows, declared.votes.harmless), strict=True
        )
        labels = [int(abusive > harmless) for abusive, harmless in pairs]
    else:
        labels = [int(row[declared.label_column] not in declared.harmless) for row in rows]
    texts = tuple(row[declared.text_column] for row in rows)
    groups = {column: tuple(row[column] for row in rows) for column in declared.group_by}
    kinds = {
        name: tuple(_kind(declared, name, *pair) for pair in zip(rows, labels, strict=True))
        for name in dict.fromkeys([*declared.kinds, *declared.harmless_lacks])
    }
    return LabelledTexts(texts, tuple(labels), groups=groups, kinds=kinds)


def _kind(declared: PublicSet, name: str, row: Row, label: int) -> int:
    if not label:
        return 0 if name in declared.harmless_lacks else UNKNOWN
    rule = declared.kinds.get(name)
    if not rule or not row.keys() >= set(rule.columns):
        return UNKNOWN
    if any(_matches(row[column], rule.yes) for column in rule.columns):
        return 1
    return 0 if all(_matches(row[column], rule.no) for column in rule.columns) else UNKNOWN


def _matches(cell: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatchcase(cell, pattern) for pattern in patterns)


def _votes(rows: list[Row], pattern: str) -> list[int]:
    """Count each row's votes. A cell holds several if an annotator saw the text again."""
    columns = fnmatch.filter(rows[0], pattern)
    return [sum(row[column].count("1") for column in columns) for row in rows]
