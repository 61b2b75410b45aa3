"""The options for reading a table, and the limits on its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from xhate_ray.errors import XhateError

# The largest public set, Civil Comments, has 2,000,000 rows in 900 MB. Sizes are after unpacking.
MAX_FILE_BYTES = 1_000_000_000
MAX_BZIP2_OR_XZ_BYTES = 200_000_000  # These unpack too slowly to be measured any further.
MAX_ROWS = 5_000_000
MAX_LINES = 20_000_000
MAX_TEXT_BYTES = 2_000_000
MAX_ROW_BYTES = 16_000_000  # JSON may escape one byte of a text as six.
MAX_EMPTY_LINES = 2_000_000
MAX_COLUMNS = 20_000
MAX_JSON_DEPTH = 100
MAX_WORKBOOK_BYTES = 250_000_000
MAX_WORKBOOK_MEMORY = 1_500_000_000

_MOST_PATHS_SHOWN = 20

SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "pipe"}

Row = tuple[int, list[str]]
"""A row's number, as an editor or a spreadsheet shows it, and its cells."""


@dataclass(frozen=True)
class Reading:
    """The options for reading a table. Any that is left empty is worked out from the file."""

    text_column: str = ""
    label_column: str | tuple[str, ...] = ()
    """A column is a name, or a number from 1. With several, a text is abusive if any says so."""
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    """Labels whose rows are left out."""
    label_threshold: float | None = None
    """A text is abusive if its numeric label is at least this."""
    majority: bool = False
    """Whether each label column, or each member of a list of labels, is one annotator's vote."""
    kind_labels: tuple[str, ...] = ()
    """These abusive labels are kinds of abuse. An entry is a label, or NAME=LABEL."""
    kind_columns: tuple[str, ...] = ()
    """Each of these columns says whether a text has a kind. An entry is a name, or NAME=COLUMN."""
    separator: str = ""
    quoting: Literal["auto", "csv", "none"] = "auto"
    header: bool | None = None
    encoding: str = ""
    sheet: str = ""
    """This names a workbook's sheet, or the key under which a JSON object holds the records."""
    group_by: tuple[str, ...] = ()
    """These columns are read beside the text and the label."""
    labelled: bool = True
    """Whether the table must have labels."""
    commas_separate: bool = False
    """Whether one entry of `positive`, `negative` or `ignore` may list several labels."""

    @property
    def label_columns(self) -> tuple[str, ...]:
        given = (self.label_column,) if isinstance(self.label_column, str) else self.label_column
        return tuple(filter(None, given))


class TableError(XhateError):
    """An error in a table. Its message lacks the file's name, which `located` adds."""

    def __init__(self, cause: str, row: int = 0) -> None:
        super().__init__(cause)
        self.row = row

    def naming(self, nested: Sequence[str]) -> "TableError":
        """Return the error with a list of the nested fields, which an option may have to name."""
        if not nested:
            return self
        listed = ", ".join(quoted(path, 200) for path in nested[:_MOST_PATHS_SHOWN])
        return TableError(f"{self} Its nested fields can be named as columns: {listed}.", self.row)

    def located(self, place: object) -> XhateError:
        return XhateError(f"{place}{f', row {self.row}' if self.row > 0 else ''}: {self}")


class NestedError(TableError):
    """A cell holds lists or objects, where a text or labels were expected."""


def bytes_in(text: str) -> int:
    """Return a text's size in UTF-8."""
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def quoted(cell: str, most: int = 40) -> str:
    """Quote a cell for a message: shorten it, and escape its control characters."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in cell[:most])
    return f'"{shown}…"' if len(cell) > most else f'"{shown}"'
