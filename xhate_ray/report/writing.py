"""Build the report of a results folder, and write it to the folder's `report/`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console

from xhate_ray.files import replacing, write_text
from xhate_ray.report import formats, heat_map
from xhate_ray.report.analyses import analysis_tables
from xhate_ray.report.caveats import general_notes
from xhate_ray.report.results import Results
from xhate_ray.report.score_rows import as_csv, score_rows
from xhate_ray.report.table import Table
from xhate_ray.report.transfer import transfer_tables
from xhate_ray.report.winners import winners_table
from xhate_ray.store.folder import ResultsFolder


@dataclass(frozen=True)
class Report:
    folder: Path
    notes: list[str]
    tables: list[Table]
    scores: list[dict[str, Any]]


def write_report(folder: ResultsFolder) -> Report:
    results, target = Results(folder), folder.report
    notes, scores = list(general_notes(results)), list(score_rows(results))
    tables = [*transfer_tables(results), *analysis_tables(results), winners_table(results)]
    tables.sort(key=lambda table: not table.on_terminal)
    write_text(target / "scores.csv", as_csv(scores))
    title = f"Transfer tables: {results.sweep.experiment['name']}"
    write_text(target / "report.md", formats.markdown(title, notes, tables))
    write_text(target / "tables.tex", formats.latex(tables))

    figures = {target / "figures" / f"{t.name}.png": t for t in tables if t.is_heat_map and scores}
    for outdated in set(target.glob("figures/*.png")) - set(figures):
        outdated.unlink()
    data_notes = filter(None, dict.fromkeys(group.train.note for group in results.plan.groups))
    caption = ["F1 of the abusive class by test domain, ± half a 95% interval.", *data_notes]
    for path, table in figures.items():
        with replacing(path) as partial:
            heat_map.draw(table, caption, partial)
    return Report(target, notes, tables, scores)


def show_report(report: Report, console: Console) -> None:
    for table in report.tables:
        if table.on_terminal and report.scores:
            console.print(f"\n{table.title}", style="bold")
            console.print(formats.terminal(table))
            for note in table.notes:
                console.print(note, style="dim", soft_wrap=True)
    console.print("", *report.notes, sep="\n", soft_wrap=True)
    console.print(f"scores.csv, Markdown, LaTeX and heat maps: {report.folder}\n", soft_wrap=True)
