"""Build the report of a results folder, and write it to the folder's `report/`."""

import io
from dataclasses import replace

from xhate_ray.report import own_files, page
from xhate_ray.report.contents import Report
from xhate_ray.report.figures import heat_map
from xhate_ray.report.plain import summary_text
from xhate_ray.report.prose.caveats import general_notes, urgent_notes
from xhate_ray.report.prose.findings import findings
from xhate_ray.report.prose.summary import summarise
from xhate_ray.report.scores.best import answered_cells, best_cells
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
from xhate_ray.report.tables.overview import overview_table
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

_MOST_ROWS = 40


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
        overview_table(results),
        sections,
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
        own_files.SUMMARY: summary_text(report, METRIC_NAMES[results.table_metric]),
        own_files.PAGE: page.render(results, report, own_files.ERRORS if errors else None),
        **latex.files(report.tables),
    }
    if by_source:
        documents[own_files.MATRIX] = matrix_csv(by_source, comparisons.sources)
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
    of_matrices = [
        make(one, comparisons.sources)
        for one in by_source
        for make in (matrix_table, best_sources_table)
    ]
    if by_source:  # A matrix says in a few rows what these tables say in hundreds.
        scored = [replace(t, is_main=False) if len(t.rows) > _MOST_ROWS else t for t in scored]
    # The page opens with a matrix or the best cells, and these tables may only repeat those.
    if by_source or {cell for cell in results.zero_shot if cell.steps} == {*best_cells(results)}:
        scored = [replace(table, is_folded=True) for table in scored]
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
        "Every metric": [
            replace(table, is_folded=True) for table in scored if not table.is_heat_map
        ],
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
