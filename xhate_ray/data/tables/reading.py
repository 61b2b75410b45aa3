"""What a user can say about how a table is read, and the limits on its size."""

from dataclasses import dataclass
from typing import Literal

from xhate_ray.errors import XhateError

MAX_ROWS = 5_000_000
MAX_TEXT_CHARACTERS = 2_000_000
MAX_CHARACTERS = 2_000_000_000

Row = tuple[int, list[str]]
"""Its number as an editor or a spreadsheet shows it, and its cells."""


@dataclass(frozen=True)
class Reading:
    """Whatever is left empty is worked out from the file."""

    text_column: str = ""
    label_column: str = ""
    """Either is a name, or a number from 1."""
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    separator: str = ""
    quoting: Literal["auto", "csv", "none"] = "auto"
    header: bool | None = None
    encoding: str = ""
    sheet: str = ""
    labelled: bool = True
    """Whether the table must have labels."""


class TableError(XhateError):
    """Its message lacks the file's name."""

    def __init__(self, cause: str, row: int = 0) -> None:
        super().__init__(cause)
        self.row = row

    def located(self, place: object) -> XhateError:
        return XhateError(f"{place}{f', row {self.row}' if self.row > 0 else ''}: {self}")


def quoted(cell: str) -> str:
    """Short, and with no control character that a terminal would obey."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in cell[:40])
    return f'"{shown}{"…" * (len(cell) > 40)}"'
