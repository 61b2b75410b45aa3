"""Build the report of a results folder, and write it to the folder's `report/`."""

import io
import textwrap
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from xhate_ray.report import own_files, page
from xhate_ray.report.figures import heat_map
from xhate_ray.report.prose.caveats import general_notes, urgent_notes
from xhate_ray.report.prose.findings import findings
from xhate_ray.report.prose.summary import Summary, summarise
from xhate_ray.report.scores.best import answered_cells
from xhate_ray.report.scores.matrix import Matrix, matrices
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.comparisons import Comparisons, compare
from xhate_ray.report.statistics.recipe_gains import Gain, recipe_gains
from xhate_ray.report.tables import csv_rows, formats, latex
from xhate_ray.report.tables.csv_rows import as_csv
from xhate_ray.report.tables.differences import difference_tables
from xhate_ray.report.tables.error_analyses import analysis_tables
from xhate_ray.report.tables.folds import fold_tables
from xhate_ray.report.tables.groups import group_tables
from xhate_ray.report.tables.kinds import kind_tables
from xhate_ray.report.tables.matrix import best_sources_table, matrix_csv, matrix_table
from xhate_ray.report.tables.one_class import rate_tables
from xhate_ray.report.tables.recipe_gains import gain_tables
from xhate_ray.report.tables.shots import shot_tables
from xhate_ray.report.tables.side_by_side import side_by_side_tables
from xhate_ray.report.tables.spread import effect_tables, seed_tables
from xhate_ray.report.tables.table import ReportTable
from xhate_ray.report.tables.transfer import transfer_tables
from xhate_ray.report.tables.winners import winners_table
from xhate_ray.scoring.metrics import METRIC_NAMES
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.preferences import set_shows_texts, shows_texts

_LINE_WIDTH, _MOST_ROWS = 110, 40


@dataclass(frozen=True)
class Report:
    folder: Path
    summary: Summary
    urgent: list[str]
    findings: list[str]
    notes: list[str]
    tables: list[ReportTable]
    scores: list[dict[str, Any]]
    kept: list[Path] = field(default_factory=list)
    """Files of the earlier report that a person had changed, under their new names."""

    @property
    def matrices(self) -> list[ReportTable]:
        return [table for table in self.tables if table.is_matrix]

    @property
    def notices(self) -> list[str]:
        return [f"A file that you had changed is kept as {path}." for path in self.kept]


def write_report(
    folder: ResultsFolder, with_texts: bool | None = None, metric: str | None = None
) -> Report:
    """Write the report. The folder remembers `with_texts`, whose default is its last value.

    `metric` is for the tables alone. Winners and thresholds stay as dev chose them.
    """
    if with_texts is not None:
        set_shows_texts(folder, with_texts)
    with_texts = shows_texts(folder)
    # This comes first, so that the texts are gone even if no report can be made.
    if with_texts:
        own_files.clean_earlier_pages(folder.report)
    else:
        own_files.withdraw_texts(folder.report)
    report, files = _build(folder, with_texts, metric)
    kept = own_files.save(folder.report, files)
    return replace(report, kept=kept)


def report_without_texts(folder: ResultsFolder) -> own_files.Files:
    """Return the report's files that may be shared: without texts, and without the user's files."""
    return own_files.shareable(folder.report) or _build(folder, with_texts=False)[1]


def _build(
    folder: ResultsFolder, with_texts: bool, metric: str | None = None
) -> tuple[Report, own_files.Files]:
    results = Results(folder, metric)
    comparisons, gains = compare(results), list(recipe_gains(results))
    by_source = list(matrices(results))
    sections = _sections(results, by_source, comparisons, gains)
    report = Report(
        folder.report,
        summarise(results),
        list(urgent_notes(results)),
        list(findings(results, comparisons)),
        list(general_notes(results)),
        [table for tables in sections.values() for table in tables],
        list(csv_rows.score_rows(results)),
    )
    compared = csv_rows.comparison_rows(results, comparisons)
    title = f"Transfer tables: {results.sweep.experiment['name']}"
    paragraphs = [*report.urgent, *report.summary.paragraphs(), *report.findings, *report.notes]
    errors = page.render_errors(results) if with_texts else None
    documents = {
        "scores.csv": as_csv(csv_rows.COLUMNS, report.scores),
        "seeds.csv": as_csv(csv_rows.SEED_COLUMNS, csv_rows.seed_rows(results)),
        "groups.csv": as_csv(csv_rows.GROUP_COLUMNS, csv_rows.group_rows(results)),
        "comparisons.csv": as_csv(csv_rows.COMPARISON_COLUMNS, compared),
        "recipe_gains.csv": as_csv(csv_rows.GAIN_COLUMNS, csv_rows.gain_rows(gains)),
        "report.md": formats.markdown(title, paragraphs, report.tables),
        own_files.SUMMARY: _plain(report, METRIC_NAMES[results.table_metric]),
        own_files.PAGE: page.render(
            results, vars(report), sections, own_files.ERRORS if errors else None
        ),
        **latex.files(report.tables),
    }
    if by_source:
        documents[own_files.MATRIX] = matrix_csv(by_source)
    if of_kinds := list(csv_rows.kind_rows(results)):
        documents[own_files.KINDS] = as_csv(csv_rows.KIND_COLUMNS, of_kinds)
    if errors:
        documents[own_files.ERRORS] = errors
    files = {name: text.encode(errors="replace") for name, text in documents.items()}
    drawn = [table for table in report.tables if table.is_heat_map and table.is_main]
    return report, files | _heat_maps(results, drawn if results.dev else [])


def _sections(
    results: Results, by_source: list[Matrix], comparisons: Comparisons, gains: list[Gain]
) -> dict[str, list[ReportTable]]:
    scored = [*transfer_tables(results), *side_by_side_tables(results)]
    of_matrices = [make(one) for one in by_source for make in (matrix_table, best_sources_table)]
    if by_source:  # A matrix says in a few rows what these tables say in hundreds.
        scored = [replace(t, is_main=False) if len(t.rows) > _MOST_ROWS else t for t in scored]
    return {
        "Matrix": [table for table in of_matrices if table.rows],
        "Transfer": [table for table in scored if table.is_heat_map],
        "One class": [*rate_tables(results)],
        "Kinds": [*kind_tables(results, answered_cells(results))],
        "Labels": [*shot_tables(results)],
        "Groups": [*group_tables(results, answered_cells(results))],
        "Differences": [
            *gain_tables(results, gains),
            *difference_tables(results, comparisons),
            *seed_tables(results),
        ],
        "Training": [*fold_tables(results), *effect_tables(results), winners_table(results)],
        "Errors": [*analysis_tables(results)],
        "Every metric": [table for table in scored if not table.is_heat_map],
    }


def _heat_maps(results: Results, tables: list[ReportTable]) -> dict[str, bytes]:
    data_notes = filter(None, dict.fromkeys(group.train.note for group in results.plan.groups))
    caption = [
        f"Scores are the {METRIC_NAMES[results.table_metric]}, ± half a 95% interval.",
        *data_notes,
    ]
    figures = {}
    for table in tables:
        picture = io.BytesIO()
        heat_map.draw(table, caption, picture)
        figures[f"figures/{table.name}.png"] = picture.getvalue()
    return figures


def _plain(report: Report, metric: str) -> str:
    """Format the summary and the main tables for a fixed-width font."""
    lines = [*report.urgent, *report.summary.paragraphs()]
    tables = []
    for table in report.tables:
        if table.is_main:
            # The other tables name what they count in their titles or columns.
            scores = f"Scores are the {metric}.\n" if table.is_heat_map else ""
            parts = map(formats.plain_table, formats.fitting(table, _LINE_WIDTH))
            body = f"\n{'-' * _LINE_WIDTH}\n".join(parts)
            notes = textwrap.wrap(" ".join(table.notes), _LINE_WIDTH) if table.is_matrix else []
            tables.append("\n".join([table.title, scores + body, *notes]))
    return "\n\n".join([*(textwrap.fill(line, _LINE_WIDTH) for line in lines), *tables]) + "\n"


def show_report(report: Report, console: Console, with_tables: bool = False) -> None:
    if with_tables:
        others = [table for table in report.tables if table.is_main and not table.is_matrix]
        _show_tables(others if report.scores else [], console)
        console.print("", *report.findings, *report.notes, sep="\n", soft_wrap=True)
    console.print("", *report.summary.terms, sep="\n", style="dim", soft_wrap=True)
    for language, found in report.summary.by_language.items():
        console.print(f"\n{language}", style="bold")
        for item in found:
            console.print(f"  {item.heading}", soft_wrap=True)
            for line in item.lines:
                width = min(console.width, _LINE_WIDTH)
                console.print(textwrap.indent(textwrap.fill(line, width - 4), "    "))
    _show_tables(report.matrices, console)  # They come last, where they stay on the screen.
    console.print("", *report.urgent, *report.notices, sep="\n", soft_wrap=True)
    console.print(f"The whole report: {report.folder / own_files.PAGE}\n", soft_wrap=True)


def _show_tables(tables: list[ReportTable], console: Console) -> None:
    for table in tables:
        console.print(f"\n{table.title}", style="bold")
        for index, part in enumerate(formats.fitting(table, console.width)):
            if index:
                console.print()
            console.print(formats.terminal(part))
        console.print(*table.notes, sep="\n", style="dim", soft_wrap=True)
