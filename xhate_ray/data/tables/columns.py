"""Find a table's header, and its text and label columns, from its first rows."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from xhate_ray.data.tables.labels import Labels, canonical
from xhate_ray.data.tables.reading import Reading, Row, TableError, quoted
from xhate_ray.errors import unknown

_FIRST_ROWS, _TITLE_ROWS_AT_MOST = 1000, 30


@dataclass(frozen=True)
class Columns:
    text: int
    label: int | None
    width: int
    header_row: int = 0
    """0 if there is none, and -1 where each record names its own cells."""
    names: tuple[str, ...] = ()

    def describe(self) -> str:
        def named(column: int) -> str:
            return quoted(self.names[column].strip()) if self.names else str(column + 1)

        label = "" if self.label is None else f", labels in column {named(self.label)}"
        header = {0: "no header, ", -1: ""}.get(
            self.header_row, f"header in row {self.header_row}, "
        )
        return f"{header}texts in column {named(self.text)}{label}"


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if "".join(row[1]).strip())


def first_rows(rows: Iterable[Row]) -> list[Row]:
    return list(itertools.islice(filled(rows), _FIRST_ROWS))


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name.replace("\ufeff", "")).strip().casefold()


def locate(head: list[Row], reading: Reading) -> Columns:
    if not head:
        raise TableError("it has no rows.")
    return by_name(head, reading) or _by_content(head, reading)


def by_name(head: list[Row], reading: Reading) -> Columns | None:
    """The first row that names the columns is the header. What stands above it is a title."""
    wanted = _wanted(reading)
    for index, (number, cells) in enumerate(head[:_TITLE_ROWS_AT_MOST]):
        names = [plain_name(cell) for cell in cells]
        numbered = [_number(name, len(cells)) if name not in names else None for name in wanted]
        named = [name for name, column in zip(wanted, numbered, strict=True) if column is None]
        if reading.header is False or not named or not set(named) <= set(names):
            continue
        if twice := [name for name in named if names.count(name) > 1]:
            raise TableError(
                f"two columns are named {quoted(twice[0])}. Rename one, or give its number.", number
            )
        text, *label = (
            names.index(n) if c is None else c for n, c in zip(wanted, numbered, strict=True)
        )
        _refuse_records_above(head[:index], text, label, Labels(reading))
        return Columns(text, label[0] if label else None, len(cells), number, tuple(cells))
    return None


def _refuse_records_above(rows: list[Row], text: int, label: list[int], labels: Labels) -> None:
    for number, cells in rows if label else ():
        if len(cells) > max(text, label[0]) and canonical(cells[label[0]]) in labels.named:
            raise TableError("a labelled text stands above the header. Move the header up.", number)


def _by_content(head: list[Row], reading: Reading) -> Columns:
    """The columns go by number, or each is the only one that could be what it is."""
    width = Counter(len(cells) for _, cells in head).most_common(1)[0][0]
    table = [cells for _, cells in head if len(cells) == width]
    given, labels = (reading.text_column, reading.label_column), Labels(reading)
    text, label = (_number(name, width) for name in given)
    if any(name and column is None for name, column in zip(given, (text, label), strict=True)):
        raise _not_found(head, width, reading)
    columns = [[cells[column] for cells in table] for column in range(width)]
    if label is None and reading.labelled:
        label = _only(c for c in range(width) if c != text and _holds_labels(columns[c], labels))
    if text is None:
        others = [c for c in range(width) if c != label and any(map(str.strip, columns[c]))]
        text = _only(others) if len(others) == 1 else _only(c for c in others if _prose(columns[c]))
    if text is None or (label is None and reading.labelled):
        raise _not_found(head, width, reading)

    has_header = reading.header
    if has_header is None and label is not None:
        first, *rest = map(canonical, columns[label])
        if first in labels.named or (first in rest and not labels.are_closed):
            has_header = False
        elif not all(given):
            raise _not_found(head, width, reading)
    if has_header is None:
        raise TableError("is this row a header? Pass --header or --no-header.", head[0][0])
    if not has_header:
        return Columns(text, label, width)
    number, names = next(row for row in head if len(row[1]) == width)
    return Columns(text, label, width, number, tuple(names))


def _holds_labels(cells: list[str], labels: Labels) -> bool:
    found = [canonical(cell[:100]) for cell in cells]
    if labels.are_closed:  # A few others are left to be reported with their rows.
        return 2 * sum(label in labels.named for label in found) >= len(found)
    return not labels.named.isdisjoint(found) and not _prose(cells)


def _prose(cells: list[str]) -> bool:
    return 2 * len({cell for cell in cells if " " in cell.strip()}) > len(cells)


def _only(columns: Iterable[int]) -> int | None:
    found = list(columns)
    return found[0] if len(found) == 1 else None


def _wanted(reading: Reading) -> list[str]:
    names = [reading.text_column or "text", reading.label_column or "label"]
    return [plain_name(name) for name in names[: 1 + reading.labelled]]


def _number(name: str, width: int) -> int | None:
    return int(name) - 1 if name.isdecimal() and 0 < int(name) <= width else None


def _not_found(head: list[Row], width: int, reading: Reading) -> TableError:
    number, cells = next(row for row in head if len(row[1]) == width)
    names, hint = [plain_name(cell) for cell in cells], ""
    absent = [n for n in _wanted(reading) if n not in names and _number(n, width) is None]
    if absent and absent[0].isdecimal():
        return TableError(f"it has no column {absent[0]}: they are numbered from 1 to {width}.")
    if absent and reading.header is not False and (reading.text_column or reading.label_column):
        hint = (
            unknown("column", absent[0], map(quoted, cells)).replace('""', '"').split(" Valid")[0]
        )
    shown = ", ".join(map(quoted, cells[:12]))
    question, way_out = (
        "which column holds the text?",
        "Give --text-column a name or a number from 1.",
    )
    if reading.labelled:
        question = "which columns hold the text and the label?"
        way_out = (
            "Give --text-column and --label-column a name or a number from 1, and --positive the "
            "abusive labels unless they are 1."
        )
    way_out += " See also --separator." * (width == 1)
    return TableError(f"{hint or question} This row has {shown}. {way_out}", number)
