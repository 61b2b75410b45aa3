"""The scores of each kind of abuse, and the confusion of exclusive classes."""

from collections.abc import Iterator, Sequence

from xhate_ray.report.scores.best import shared_tests
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.kinds import Confusion, confusion, kind_cells
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables.entries import explained, flattery_marks, margin
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.steps import slug
from xhate_ray.words import number, plural

_COLUMNS = {"auroc": "AUROC", "f1_abusive": "F1", "precision": "precision", "recall": "recall"}
_NOTE = (
    "Each kind is scored on the texts where its label is known, at a threshold that dev chose. "
    "± is half a 95% interval."
)


def kind_tables(results: Results, cells: Sequence[ResultCell]) -> Iterator[ReportTable]:
    shared, entries, notes, confusions = shared_tests(cells), [], [_NOTE], []
    for cell in cells:
        data, name = results.texts(cell.test.name), f"{cell.test.domain} in {cell.test.language}"
        if cell.test in shared:
            name += f", trained on {cell.system.train.name}"
        if cell.shots:
            name += f", with {plural(cell.shots, 'label')}"
        marks = flattery_marks(results, cell)
        for kind, own in kind_cells(cell, data):
            if not own.labels.any():  # The set only rules this kind out.
                continue
            row = (kind, name + marks)
            entries.append((row, "texts", Entry(f"{own.labels.sum():,} of {len(own.labels):,}")))
            for metric, column in _COLUMNS.items():
                if score := own.scores.get(metric):
                    entries.append((row, column, Entry(number(score.value), margin(score))))
            notes += explained(marks)
        if found := confusion(cell, data):
            confusions.append(_confusion_table(name, found))
    if entries:
        entries.sort(key=lambda entry: entry[0][0])
        title, headings = "By kind of abuse", ("kind", "test set")
        yield ReportTable.of("kinds", title, headings, entries, dict.fromkeys(notes))
    yield from confusions


def _confusion_table(name: str, found: Confusion) -> ReportTable:
    entries = []
    for true, counts, f1 in zip(found.classes, found.counts.mean(axis=0), found.f1, strict=True):
        for predicted, count in zip(found.classes, counts, strict=True):
            entry = Entry(f"{count:,.0f}", is_outlined=true == predicted)
            entries.append(((true,), f"as {predicted}", entry))
        entries.append(((true,), "F1", Entry(number(f1))))
    note = "A row counts one class's texts by the answer. A flagged text gets its likeliest kind."
    title = f"By class: {name}, with a joint macro F1 of {number(found.macro_f1)}"
    return ReportTable.of(f"classes-{slug(name)}", title, ("class",), entries, [note])
