"""Tables as a terminal and Markdown show them. A name stays text in each."""

import re
import textwrap
from collections.abc import Iterable

from rich import box
from rich.table import Table as RichTable
from rich.text import Text

from xhate_ray.report.tables.table import Entry, ReportTable

LINE_WIDTH = 110
_GAP = 3


def terminal(table: ReportTable) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in table.headings:
        shown.add_column(Text(heading), overflow="fold")
    for column in table.columns:
        # A column that is mostly heading wraps, or it would squeeze the rows' labels.
        widest = max((len(str(row.get(column, ""))) for row in table.rows.values()), default=0)
        shown.add_column(Text(column), overflow="fold", no_wrap=len(column) <= 2 * widest)
    for line in table.lines():
        shown.add_row(*map(Text, line))
    return shown


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#~!$])", r"\\\1", " ".join(text.split()))


def markdown_table(table: ReportTable) -> str:
    header = [*table.headings, *table.columns]
    lines = header, ["---"] * len(header), *table.lines()
    return "\n".join(f"| {' | '.join(map(markdown_text, cells))} |" for cells in lines)


def plain_table(table: ReportTable, gap: int = _GAP) -> str:
    """Format a table in aligned columns, for a fixed-width font."""
    lines = [[*table.headings, *table.columns], *table.lines()]
    widths = table.widths(gap)
    return "\n".join("".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def fitting(table: ReportTable, width: int) -> list[ReportTable]:
    """Return a matrix in parts that fit a width in characters, and any other table whole."""
    return [*table.side_by_side(width, _GAP)] if table.is_matrix else [table]


def in_brief(matrix: ReportTable) -> str:
    """Format a matrix in few characters: a row for each target, and a number for each source."""
    sources = {str(number): row for number, row in enumerate(matrix.rows, start=1)}
    entries = [
        ((target,), number, Entry(matrix.rows[row][target].main))
        for number, row in sources.items()
        for target in matrix.columns
        if target in matrix.rows[row]
    ]
    turned = ReportTable.of("", "", ("tested on",), entries)
    key = "; ".join(f"{number}: {row[0]}" for number, row in sources.items())
    notes = textwrap.wrap(" ".join([f"Trained on {key}.", *matrix.notes]), LINE_WIDTH)
    return "\n".join([matrix.title, plain_table(turned, gap=1), *notes])


def markdown(title: str, notes: Iterable[str], tables: Iterable[ReportTable]) -> str:
    blocks = [f"# {markdown_text(title)}", *map(markdown_text, notes)]
    for table in tables:
        blocks += [f"## {markdown_text(table.title)}", markdown_table(table)]
        blocks += map(markdown_text, table.notes)
    return "\n\n".join(blocks) + "\n"
