"""From a table's rows to its texts and labels. A row that is not one of each is an error."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from xhate_ray.data.tables.columns import Columns, filled, plain_name
from xhate_ray.data.tables.reading import MAX_TEXT_CHARACTERS, Row, TableError


@dataclass(frozen=True)
class Table:
    """A file whose reading is settled. It is read anew each time, and never held whole."""

    rows: Callable[[], Iterable[Row]]
    columns: Columns
    form: str

    def describe(self) -> str:
        return f"{self.form}; {self.columns.describe()}"

    def body(self) -> Iterator[Row]:
        return (row for row in filled(self.rows()) if row[0] > self.columns.header_row)

    def records(self) -> Iterator[tuple[int, str, str]]:
        """Each row's number, text and label."""
        columns = self.columns
        text, label, width = columns.text, columns.label, columns.width
        if text == label:
            raise TableError("--text-column and --label-column are the same column.")
        needed = max(text, label or 0) + 1
        text_name = columns.names[text] if columns.names else None
        for number, cells in self.body():
            if len(cells) < needed or "".join(cells[width:]).strip():
                raise TableError(
                    f"it has {len(cells)} cell{'s' * (len(cells) != 1)} where the table has "
                    f"{width}. Put a text that holds the separator or a line break in quotes, "
                    "or see --separator and --quoting.",
                    number,
                )
            if len(cells[text]) > MAX_TEXT_CHARACTERS:
                raise too_long(number)
            if label is not None and cells[text] == text_name and self._repeats_header(cells):
                raise TableError("it repeats the header. Delete the row.", number)
            yield number, cells[text], "" if label is None else cells[label]

    def _repeats_header(self, cells: list[str]) -> bool:
        return [*map(plain_name, cells)] == [*map(plain_name, self.columns.names)]


def too_long(row: int) -> TableError:
    return TableError(
        f"a text has more than {MAX_TEXT_CHARACTERS:,} characters, which is the limit, "
        "or a quote is never closed.",
        row,
    )
