"""Statistics and warnings about a labelled table, to read before training on it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from xhate_ray.data.kinds import UNKNOWN
from xhate_ray.data.repeats import majority, rows_by_text
from xhate_ray.data.tables import LabelledTable
from xhate_ray.data.tables.reading import quoted


@dataclass(frozen=True)
class Health:
    read_as: str
    rows: int
    """The number of rows that are used."""
    positives: int
    texts: int
    """The number of texts that a run uses. Each counts once, by the majority of its rows."""
    positive_texts: int
    ties: int
    """The number of texts that are left out because their votes are tied."""
    positive_labels: dict[str, int]
    negative_labels: dict[str, int]
    characters: dict[str, int]
    empty_texts: int
    ignored: int
    """The number of rows with an ignored label. Like those with empty texts, they are left out."""
    ignored_labels: dict[str, int]
    repeats: int
    """The number of rows that repeat an earlier text, ignoring case, spacing and Unicode form."""
    conflicts: int
    """The number of texts that occur in both classes."""
    digest: str
    """A digest of the texts and labels, which does not depend on the file's format."""
    warnings: list[str]
    kinds: dict[str, dict[str, int]]
    """For each kind, this counts the rows that say yes or no, and those where it is unknown."""


def examine(found: LabelledTable) -> Health:
    texts, labels = found.data.texts, found.data.labels
    votes = [[labels[row] for row in rows] for rows in rows_by_text(texts)]
    verdicts = Counter(map(majority, votes))
    conflicts = sum(len(set(one)) > 1 for one in votes)
    lengths = np.percentile(np.fromiter(map(len, texts), int), [0, 50, 95, 100], method="nearest")
    warnings, named = [], found.classes.named
    if named["positive"] and not named["negative"] and len(found.negative) > 1:
        warnings.append(f"Counted as not abusive: {listed(found.negative)}.")
    if (
        named["negative"]
        and not named["positive"]
        and len(found.positive) > max(1, len(found.data.kinds))
    ):
        warnings.append(f"Counted as abusive: {listed(found.positive)}.")
    if not verdicts[0] or not verdicts[1]:
        warnings.append("Every text is in one class.")
    if conflicts:
        warnings.append(
            f"Texts that stand in both classes: {conflicts:,}. Each goes by its majority, and a "
            "tie is left out."
        )
    kinds = {
        name: {"yes": values.count(1), "no": values.count(0), "unknown": values.count(UNKNOWN)}
        for name, values in found.data.kinds.items()
    }
    if absent := [name for name, counts in kinds.items() if not counts["yes"]]:
        warnings.append(f"No text has the kind {' or '.join(absent)}.")
    return Health(
        read_as=found.table.describe(),
        rows=len(texts),
        positives=sum(labels),
        texts=verdicts[0] + verdicts[1],
        positive_texts=verdicts[1],
        ties=verdicts[None] + found.ties,
        positive_labels=found.positive,
        negative_labels=found.negative,
        characters=dict(zip(("min", "median", "p95", "max"), map(int, lengths), strict=True)),
        empty_texts=found.empty_texts,
        ignored=found.ignored_rows,
        ignored_labels=found.ignored,
        repeats=len(texts) - len(votes),
        conflicts=conflicts,
        digest=found.data.digest,
        warnings=warnings,
        kinds=kinds,
    )


def left_out(found: LabelledTable) -> str:
    """Say how many rows were left out and why, or return an empty string if none were."""
    reasons = []
    if found.empty_texts:
        reasons.append(f"{found.empty_texts:,} without a text")
    if found.ties:
        reasons.append(f"{found.ties:,} with tied votes")
    if found.ignored_rows:
        reasons.append(f"{found.ignored_rows:,} with an ignored label")
    return " and ".join(reasons)


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{quoted(label)} ({count:,})" for label, count in counts.items()) or "none"
