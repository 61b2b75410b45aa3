"""The table of scores by the number of labels in a new language."""

from collections.abc import Iterator

from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables.entries import legend, score_entry
from xhate_ray.report.tables.table import ReportTable
from xhate_ray.scoring.metrics import METRIC_NAMES
from xhate_ray.steps.few_shot import FOLDS
from xhate_ray.words import number, plural


def learning_curves(results: Results) -> Iterator[list[ResultCell]]:
    """Yield the cells of each set-up, adapt set and test set, from no labels to the most."""
    curves: dict[object, list[ResultCell]] = {}
    for cell in results.with_f1(results.cells):
        if cell.shots and cell.fits_its_mlm:
            key = cell.system.identity, cell.test, cell.adapt
            curves.setdefault(key, [results.cell(cell.system, cell.test)]).append(cell)
    yield from sorted(curves.values(), key=lambda cells: cells[-1].source_of_labels != "")


def tested_on(cell: ResultCell) -> str:
    place = f"{cell.test.domain} {cell.test.language}"
    if cell.is_cross_validated:
        return f"{place}, cross-validated"
    return f"{place}, with labels of {source}" if (source := cell.source_of_labels) else place


def shot_tables(results: Results) -> Iterator[ReportTable]:
    curves, entries = [*learning_curves(results)], []
    for cells in curves:
        row = results.full_name(cells[0].system), tested_on(cells[-1])
        for cell in cells:
            spread = (
                f"sd {number(cell.seed_sd(results.table_metric))}" if len(cell.runs) > 1 else ""
            )
            entry = score_entry(results, cell, results.table_metric, spread)
            entries.append((row, cell.shots, entry))
    if not entries:
        return
    cells = [cell for curve in curves for cell in curve]
    notes = [
        f"The {METRIC_NAMES[results.table_metric]} by the number of labels, as a mean over the "
        "draws of them. ± covers the draws, and sd is their standard deviation.",
        *legend(results, cells),
    ]
    if any(cell.is_cross_validated for cell in cells):
        notes.append(
            f"A cross-validated score is from {FOLDS} folds, repeated for each draw. With all the "
            f"labels each fold learns from {FOLDS - 1} in {FOLDS} of them."
        )
    entries.sort(key=lambda entry: entry[1])
    named = ((row, plural(shots, "label"), entry) for row, shots, entry in entries)
    title = "What labels in the new language buy"
    yield ReportTable.of("shots", title, ("set-up", "tested on"), named, notes)
