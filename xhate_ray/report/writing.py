"""Build the report of a results folder, and write it to the folder's `report/`."""

import io
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from xhate_ray.report import formats, heat_map, html, own_files
from xhate_ray.report.analyses import analysis_tables
from xhate_ray.report.caveats import general_notes
from xhate_ray.report.comparisons import compare
from xhate_ray.report.differences import difference_tables
from xhate_ray.report.findings import findings
from xhate_ray.report.folds import fold_tables
from xhate_ray.report.one_class import rate_tables
from xhate_ray.report.recipe_gains import gain_tables, recipe_gains
from xhate_ray.report.results import METRIC_NAMES, Results
from xhate_ray.report.score_rows import (
    COLUMNS,
    COMPARISON_COLUMNS,
    GAIN_COLUMNS,
    as_csv,
    comparison_rows,
    gain_rows,
    score_rows,
)
from xhate_ray.report.seen_texts import SeenTexts
from xhate_ray.report.side_by_side import side_by_side_tables
from xhate_ray.report.spread import effect_tables, seed_tables
from xhate_ray.report.table import ReportTable
from xhate_ray.report.transfer import transfer_tables
from xhate_ray.report.winners import winners_table
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.preferences import set_shows_texts, shows_texts


@dataclass(frozen=True)
class Report:
    folder: Path
    findings: list[str]
    notes: list[str]
    tables: list[ReportTable]
    scores: list[dict[str, Any]]
    kept: list[Path] = field(default_factory=list)
    """Files of the earlier report that a person had changed, under their new names."""

    @property
    def notices(self) -> list[str]:
        return [f"A file that you had changed is kept as {path}." for path in self.kept]


def write_report(folder: ResultsFolder, with_texts: bool | None = None) -> Report:
    """The folder remembers `with_texts`, and by default keeps to what it was told last."""
    if with_texts is not None:
        set_shows_texts(folder, with_texts)
    with_texts = shows_texts(folder)
    if not with_texts:  # First, so that they are gone even if no report can be made.
        own_files.withdraw_texts(folder.report)
    report, files = _build(folder, with_texts)
    kept = own_files.save(folder.report, files)
    return replace(report, kept=kept)


def report_without_texts(folder: ResultsFolder) -> own_files.Files:
    """What may leave the folder: no text, and nothing that a person has put into `report/`."""
    if files := own_files.as_written(folder.report):
        return {**files, own_files.PAGE: html.without_texts(files[own_files.PAGE])}
    return _build(folder, with_texts=False)[1]


def _build(folder: ResultsFolder, with_texts: bool) -> tuple[Report, own_files.Files]:
    results = Results(folder)
    comparisons, seen = compare(results), SeenTexts(results)
    scored = [*transfer_tables(results), *side_by_side_tables(results)]
    gains = list(recipe_gains(results))
    sections = {
        "Transfer": [table for table in scored if table.is_heat_map],
        "One class": [*rate_tables(results)],
        "Differences": [
            *gain_tables(results, gains),
            *difference_tables(results, comparisons),
            *seed_tables(results),
        ],
        "Training": [*fold_tables(results), *effect_tables(results), winners_table(results)],
        "Errors": [*analysis_tables(results)],
        "Every metric": [table for table in scored if not table.is_heat_map],
    }
    report = Report(
        folder.report,
        list(findings(results, comparisons)),
        list(general_notes(results, seen)),
        [table for tables in sections.values() for table in tables],
        list(score_rows(results, seen)),
    )
    title = f"Transfer tables: {results.sweep.experiment['name']}"
    documents = {
        "scores.csv": as_csv(COLUMNS, report.scores),
        "comparisons.csv": as_csv(COMPARISON_COLUMNS, comparison_rows(comparisons, results.metric)),
        "recipe_gains.csv": as_csv(GAIN_COLUMNS, gain_rows(gains)),
        "report.md": formats.markdown(title, report.findings + report.notes, report.tables),
        "tables.tex": formats.latex(report.tables),
        own_files.PAGE: html.page(results, report.findings, report.notes, sections, with_texts),
    }
    files = {name: text.encode(errors="replace") for name, text in documents.items()}
    drawn = [table for table in sections["Transfer"] if table.on_terminal and results.dev]
    return report, files | _heat_maps(results, drawn)


def _heat_maps(results: Results, tables: list[ReportTable]) -> dict[str, bytes]:
    data_notes = filter(None, dict.fromkeys(group.train.note for group in results.plan.groups))
    caption = [
        f"Scores are the {METRIC_NAMES[results.metric]}, ± half a 95% interval.",
        *data_notes,
    ]
    figures = {}
    for table in tables:
        picture = io.BytesIO()
        heat_map.draw(table, caption, picture)
        figures[f"figures/{table.name}.png"] = picture.getvalue()
    return figures


def show_report(report: Report, console: Console) -> None:
    for table in report.tables:
        if table.on_terminal and report.scores:
            console.print(f"\n{table.title}", style="bold")
            console.print(formats.terminal(table))
            for note in table.notes:
                console.print(note, style="dim", soft_wrap=True)
    console.print("", *report.findings, sep="\n", soft_wrap=True)
    console.print("", *report.notes, sep="\n", style="dim", soft_wrap=True)
    for notice in report.notices:
        console.print(notice, soft_wrap=True)
    console.print(f"\nThe whole report: {report.folder / 'report.html'}", soft_wrap=True)
    console.print("Beside it are scores.csv, Markdown, LaTeX and heat maps.\n")
