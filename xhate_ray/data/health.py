"""What to know about a labelled table before training on it."""

from dataclasses import dataclass

import numpy as np

from xhate_ray.data.tables import LabelledTable
from xhate_ray.data.tables.reading import Reading, quoted


@dataclass(frozen=True)
class Health:
    read_as: str
    rows: int
    positives: int
    positive_labels: dict[str, int]
    negative_labels: dict[str, int]
    characters: dict[str, int]
    empty_texts: int
    repeats: int
    """Rows whose text stands in an earlier row."""
    conflicts: int
    """Texts that stand in both classes."""
    digest: str
    """The same for the same texts and labels, however they were saved."""
    warnings: list[str]


def examine(found: LabelledTable, reading: Reading) -> Health:
    texts, labels = found.data.texts, found.data.labels
    positive = {text for text, label in zip(texts, labels, strict=True) if label}
    negative = {text for text, label in zip(texts, labels, strict=True) if not label}
    conflicts = len(positive & negative)
    repeats = len(texts) - (len(positive) + len(negative) - conflicts)
    empty = sum(not text.strip() for text in texts)
    lengths = np.percentile(np.fromiter(map(len, texts), int), [0, 50, 95, 100], method="nearest")
    unnamed = found.negative if reading.positive else found.positive
    warnings = {
        f"Counted as {'not ' * bool(reading.positive)}abusive: {listed(unnamed)}.": (
            bool(reading.positive) != bool(reading.negative) and len(unnamed) > 1
        ),
        "Every text is in one class.": not positive or not negative,
        f"Texts that stand in both classes: {conflicts:,}. They are kept.": conflicts,
        f"Empty texts: {empty:,}. They are kept.": empty,
    }
    return Health(
        read_as=found.table.describe(),
        rows=len(texts),
        positives=sum(labels),
        positive_labels=found.positive,
        negative_labels=found.negative,
        characters=dict(zip(("min", "median", "p95", "max"), map(int, lengths), strict=True)),
        empty_texts=empty,
        repeats=repeats,
        conflicts=conflicts,
        digest=found.data.digest,
        warnings=[line for line, applies in warnings.items() if applies],
    )


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{quoted(label)} ({count:,})" for label, count in counts.items()) or "none"
