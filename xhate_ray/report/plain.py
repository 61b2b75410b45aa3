"""The report in a fixed-width font: as the end of a run, and as `summary.txt`."""

import shlex
import textwrap
from dataclasses import replace
from itertools import islice

from rich.console import Console

from xhate_ray.report import own_files
from xhate_ray.report.contents import Report
from xhate_ray.report.tables import formats
from xhate_ray.report.tables.formats import LINE_WIDTH
from xhate_ray.report.tables.table import ReportTable

_ROWS_ON_A_SCREEN = 25


def summary_text(report: Report, metric: str) -> str:
    """Format what the page leads with, then the summary, and then the main tables."""
    first = [*map(formats.in_brief, report.matrices[:1])]
    if report.overview.rows:
        first.append(_as_text(report.overview, metric, with_notes=True))
    urgent, summary = (
        [textwrap.fill(line, LINE_WIDTH) for line in lines]
        for lines in (report.urgent, report.summary.paragraphs())
    )
    main = (table for table in report.tables if table.is_main)
    tables = [_as_text(table, metric, table in report.sections["Matrix"]) for table in main]
    return "\n\n".join([*urgent, *first, *summary, *tables]) + "\n"


def _as_text(table: ReportTable, metric: str, with_notes: bool) -> str:
    # The other tables name what they count in their titles or columns.
    scores = f"Scores are the {metric}.\n" if table.is_heat_map else ""
    parts = map(formats.plain_table, formats.fitting(table, LINE_WIDTH))
    body = f"\n{'-' * LINE_WIDTH}\n".join(parts)
    notes = textwrap.wrap(" ".join(table.notes), LINE_WIDTH) if with_notes else []
    return "\n".join([table.title, scores + body, *notes])


def show_report(report: Report, console: Console, with_tables: bool = False) -> None:
    """Print a few answers in sentences, and many as one table. `with_tables` prints everything."""
    if with_tables:
        others = [table for table in report.tables if table.is_main and not table.is_matrix]
        _show_tables(others if report.scores else [], console)
        console.print("", *report.findings, *report.notes, sep="\n", soft_wrap=True)
    if with_tables or report.summary.is_short:
        _show_summary(report, console)
        # These come last, where they stay on the screen.
        _show_tables(report.matrices + ([] if with_tables else report.sections["Kinds"]), console)
    else:
        _show_one_table(report, console)
    console.print("", *report.urgent, *report.notices, sep="\n", soft_wrap=True)
    console.print(f"The whole report: {report.folder / own_files.PAGE}\n", soft_wrap=True)


def _show_one_table(report: Report, console: Console) -> None:
    of_matrices = (table for table in report.sections["Matrix"] if not table.is_matrix)
    table = next(of_matrices, report.overview)
    rows = dict(islice(table.rows.items(), _ROWS_ON_A_SCREEN))
    left_out = len(table.rows) - len(rows)
    notes = [f"{left_out:,} more rows are left out."] if left_out else []
    _show_tables([replace(table, rows=rows, notes=(" ".join([*notes, *table.notes]),))], console)
    out = shlex.quote(str(report.folder.parent))
    console.print(f"For all main tables: xhate report {out} --tables", soft_wrap=True)


def _show_summary(report: Report, console: Console) -> None:
    console.print("", *report.summary.terms, sep="\n", style="dim", soft_wrap=True)
    for line in report.summary.groups:
        console.print(line, soft_wrap=True)
    for language, found in report.summary.by_language.items():
        console.print(f"\n{language}", style="bold")
        for item in found:
            console.print(f"  {item.heading}", soft_wrap=True)
            for line in item.lines:
                width = min(console.width, LINE_WIDTH)
                console.print(textwrap.indent(textwrap.fill(line, width - 4), "    "))


def _show_tables(tables: list[ReportTable], console: Console) -> None:
    for table in tables:
        console.print(f"\n{table.title}", style="bold")
        for index, part in enumerate(formats.fitting(table, console.width)):
            if index:
                console.print()
            console.print(formats.terminal(part))
        console.print(*table.notes, sep="\n", style="dim", soft_wrap=True)
