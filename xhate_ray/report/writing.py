"""Build the report of a results folder, and write it to the folder's `report/`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console

from xhate_ray.files import replacing, write_text
from xhate_ray.report import formats, heat_map, html
from xhate_ray.report.analyses import analysis_tables
from xhate_ray.report.caveats import general_notes
from xhate_ray.report.comparisons import compare
from xhate_ray.report.differences import difference_tables
from xhate_ray.report.findings import findings
from xhate_ray.report.folds import fold_tables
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
from xhate_ray.report.side_by_side import side_by_side_tables
from xhate_ray.report.spread import effect_tables, seed_tables
from xhate_ray.report.table import Table
from xhate_ray.report.transfer import transfer_tables
from xhate_ray.report.winners import winners_table
from xhate_ray.store.folder import ResultsFolder


@dataclass(frozen=True)
class Report:
    folder: Path
    findings: list[str]
    notes: list[str]
    tables: list[Table]
    scores: list[dict[str, Any]]


def write_report(folder: ResultsFolder, with_texts: bool | None = None) -> Report:
    """By default the sweep's own setting says whether the page holds test texts."""
    results, target = Results(folder), folder.report
    comparisons, settings = compare(results), results.sweep.experiment
    scored = [*transfer_tables(results), *side_by_side_tables(results)]
    gains = list(recipe_gains(results))
    sections = {
        "Transfer": [table for table in scored if table.is_heat_map],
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
        target,
        list(findings(results, comparisons)),
        list(general_notes(results)),
        [table for tables in sections.values() for table in tables],
        list(score_rows(results)),
    )
    write_text(target / "scores.csv", as_csv(COLUMNS, report.scores))
    compared = comparison_rows(comparisons, results.metric)
    write_text(target / "comparisons.csv", as_csv(COMPARISON_COLUMNS, compared))
    write_text(target / "recipe_gains.csv", as_csv(GAIN_COLUMNS, gain_rows(gains)))
    title, lead_in = f"Transfer tables: {settings['name']}", report.findings + report.notes
    write_text(target / "report.md", formats.markdown(title, lead_in, report.tables))
    write_text(target / "tables.tex", formats.latex(report.tables))
    if with_texts is None:
        with_texts = settings.get("report_texts", True)
    page = html.page(results, report.findings, report.notes, sections, bool(with_texts))
    write_text(target / "report.html", page)
    _draw_heat_maps(results, [table for table in sections["Transfer"] if table.on_terminal])
    return report


def _draw_heat_maps(results: Results, tables: list[Table]) -> None:
    folder = results.folder.report / "figures"
    figures = {folder / f"{table.name}.png": table for table in tables if results.dev}
    for outdated in set(folder.glob("*.png")) - set(figures):
        outdated.unlink()
    data_notes = filter(None, dict.fromkeys(group.train.note for group in results.plan.groups))
    caption = [
        f"Scores are the {METRIC_NAMES[results.metric]}, ± half a 95% interval.",
        *data_notes,
    ]
    for path, table in figures.items():
        with replacing(path) as partial:
            heat_map.draw(table, caption, partial)


def show_report(report: Report, console: Console) -> None:
    for table in report.tables:
        if table.on_terminal and report.scores:
            console.print(f"\n{table.title}", style="bold")
            console.print(formats.terminal(table))
            for note in table.notes:
                console.print(note, style="dim", soft_wrap=True)
    console.print("", *report.findings, sep="\n", soft_wrap=True)
    console.print("", *report.notes, sep="\n", style="dim", soft_wrap=True)
    console.print(f"\nThe whole report: {report.folder / 'report.html'}", soft_wrap=True)
    console.print("Beside it are scores.csv, Markdown, LaTeX and heat maps.\n")
