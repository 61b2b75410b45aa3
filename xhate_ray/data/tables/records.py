"""Extract texts and labels from a table's rows. A malformed row is an error."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from xhate_ray.data.tables.columns import Columns, filled, plain_name
from xhate_ray.data.tables.reading import (
    MAX_TEXT_BYTES,
    SEPARATORS,
    Row,
    TableError,
    bytes_in,
    quoted,
)
from xhate_ray.data.tables.values import Nested, cell

Values = tuple[int, list[Any]]
"""A row's number, and its values as they were written."""


@dataclass(frozen=True)
class InputTable:
    """A table whose format and columns are known. Each pass reads the file anew."""

    rows: Callable[[], Iterable[Row]]
    values: Callable[[], Iterable[Values]]
    columns: Columns
    form: str
    separator: str = ""
    quotes_refused: bool = False
    """Whether the user passed `--quoting none`."""
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The class names that each column's numbers stand for, if the file states them."""
    nested: Callable[[], list[str]] = list
    """This returns the paths into the records' objects. An option may name one as a column."""

    @property
    def label_class_names(self) -> list[Sequence[str]]:
        names = self.columns.names
        return [self.class_names.get(names[c], ()) for c in self.columns.labels] if names else []

    def describe(self) -> str:
        parts = [self.form, self.columns.describe()]
        for names in filter(None, self.label_class_names):
            parts.append("classes " + ", ".join(f"{n} {quoted(x)}" for n, x in enumerate(names)))
        return "; ".join(parts)

    def body(self) -> Iterator[Row]:
        return (row for row in filled(self.rows()) if row[0] > self.columns.header_row)

    def records(self) -> Iterator[tuple[int, str, list[str]]]:
        """Yield the number, text and labels of each row that is not empty."""
        columns = self.columns
        text, labels = columns.text, columns.labels
        if text in labels:
            raise TableError("--text-column and --label-column are the same column.")
        needed = max((text, *labels)) + 1
        text_name = columns.names[text] if columns.names else None
        for number, cells in self.body():
            self._check(number, cells, needed)
            if labels and cells[text] == text_name and self._repeats_header(cells):
                raise TableError("it repeats the header. Delete the row.", number)
            yield number, cells[text], [cells[label] for label in labels]

    def whole_records(self) -> Iterator[tuple[int, str, list[Any]]]:
        """Yield the number, text and other values of every record, even of an empty one.

        An empty line is a record only amid those of a single column, as a spreadsheet saves it.
        """
        text, width = self.columns.text, self.columns.width
        first_empty_line = 0
        for number, values in self.values():
            if number <= self.columns.header_row:
                continue
            cells = [*map(cell, values)]
            is_empty = not "".join(cells).strip()
            if is_empty and len(cells) < min(width, 2):
                first_empty_line = first_empty_line or number
                continue
            if first_empty_line and width == 1:
                yield from ((line, "", []) for line in range(first_empty_line, number))
            first_empty_line = 0
            if is_empty:
                cells += [""] * (width - len(cells))
            self._check(number, cells, text + 1)
            found = re.sub("\r\n?", "\n", cells[text]) if self.separator else cells[text]
            values = values[:width] + [None] * (width - len(values))
            yield number, found, values[:text] + values[text + 1 :]

    def _check(self, number: int, cells: list[str], needed: int) -> None:
        text, width = self.columns.text, self.columns.width
        if len(cells) < needed or "".join(cells[width:]).strip():
            count = "1 cell" if len(cells) == 1 else f"{len(cells):,} cells"
            cause = self._why_uneven(cells)
            raise TableError(f"it has {count} where the table has {width}. {cause}", number)
        if bytes_in(cells[text]) > MAX_TEXT_BYTES:
            raise too_long(number)
        if isinstance(cells[text], Nested):
            raise TableError(
                "its text is a list or an object. Give each text a record of its own, as in "
                '[{"text": "..."}, {"text": "..."}].',
                number,
            ).naming(self.nested())

    def _why_uneven(self, cells: list[str]) -> str:
        width, line = self.columns.width, self.separator.join(cells)
        name = SEPARATORS.get(self.separator) or quoted(self.separator)
        if self.quotes_refused and '"' in line:
            return "If its quotes enclose a text, pass --quoting csv."
        if len(cells) > width:
            if any('"' in one for one in cells):
                return (
                    f"A text holds the separator ({name}), and stray quotes. Enclose each such "
                    "text in quotes, and double the quotes inside any text."
                )
            return f'A text holds the separator ({name}). Put a " before and after that text.'
        if len(re.split(f" {{2,}}|{re.escape(self.separator)}", line.strip())) == width:
            return f"Spaces stand where a {name} belongs. Replace them."
        for sign, other in SEPARATORS.items():
            if len(cells) == 1 and line.count(sign) == width - 1:
                return f"A {other} stands where a {name} belongs. Replace it."
        return f"A {name} or a cell is missing, or a text runs over two lines. Mend the row."

    def _repeats_header(self, cells: list[str]) -> bool:
        return [*map(plain_name, cells)] == [*map(plain_name, self.columns.names)]


def as_rows(values: Callable[[], Iterable[Values]]) -> Iterator[Row]:
    return ((number, [*map(cell, row)]) for number, row in values())


def too_long(row: int, may_be_quoted: bool = False) -> TableError:
    cause = f"a text has more than {MAX_TEXT_BYTES:,} bytes, which is the limit"
    if may_be_quoted:
        cause += ", or a quote is never closed"
    return TableError(f"{cause}.", row)
