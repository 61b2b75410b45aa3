"""Labelled texts from tables as people save them. No row is dropped, merged or retyped."""

from collections import Counter
from dataclasses import dataclass

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.tables.formats import open_table
from xhate_ray.data.tables.labels import MOST_LABELS, Labels, canonical
from xhate_ray.data.tables.reading import MAX_CHARACTERS, MAX_ROWS, Reading, TableError
from xhate_ray.data.tables.records import Table


@dataclass(frozen=True)
class LabelledTable:
    table: Table
    data: LabelledTexts
    positive: dict[str, int]
    negative: dict[str, int]
    """Each label, and how many rows have it."""


def read_table(location: str, reading: Reading) -> LabelledTable:
    try:
        return _labelled(open_table(location, reading), Labels(reading))
    except TableError as error:
        raise error.located(location) from None


def _labelled(table: Table, labels: Labels) -> LabelledTable:
    texts, values, counts, characters = [], [], Counter[tuple[int, str]](), 0
    for number, text, label in table.records():
        texts.append(text)
        values.append(labels.value(label, number))
        counts[values[-1], canonical(label)] += 1
        if len(counts) > MOST_LABELS:
            raise TableError(f"more than {MOST_LABELS} labels. Is --label-column right?", number)
        if len(texts) > MAX_ROWS or (characters := characters + len(text)) > MAX_CHARACTERS:
            limit = f"{MAX_ROWS:,} rows and {MAX_CHARACTERS:,} characters"
            raise TableError(f"the limit is {limit}. Use a sample.", number)
    if not texts:
        raise TableError("it has a header and no rows.")
    if not any(map(str.strip, texts)):
        raise TableError("every text is empty. Is --text-column right?")
    labels.check_found([label for _, label in counts])
    negative, positive = (
        {label: count for (value, label), count in counts.most_common() if value == wanted}
        for wanted in (0, 1)
    )
    return LabelledTable(table, LabelledTexts(tuple(texts), tuple(values)), positive, negative)
