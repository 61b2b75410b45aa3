"""The first table: the best set-up's score on each test set, by language."""

from dataclasses import dataclass, replace

from xhate_ray.report.languages import language_name
from xhate_ray.report.scores.best import answered_cells, shared_tests
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables.entries import explained, marks, score_entry
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.words import plural

SHORT_NAMES = {"f1_abusive": "F1", "f1_macro": "Macro F1"}


@dataclass(frozen=True)
class OverviewRow:
    domain: str
    details: list[str]
    """These phrases set the row apart from others of its test set."""
    score: Entry
    recall: float | None
    fpr: float | None
    abusive: float
    """This share of the test set is labelled abusive."""

    def right_flags(self, abuse_rate: float | None) -> float | None:
        """Return the percentage of right flags, at an abuse rate or else at the test set's own."""
        if self.recall is None or self.fpr is None or not (self.recall or self.fpr):
            return None
        return share_right(abuse_rate or self.abusive, self.recall, self.fpr)


def rows_by_language(results: Results) -> dict[str, list[OverviewRow]]:
    """Return a row for each score that the answer gives, under the name of its language."""
    cells, rows = answered_cells(results), dict[str, list[OverviewRow]]()
    shared = shared_tests(cells)
    for cell in cells:
        row = _row(results, cell, names_training=cell.test in shared)
        rows.setdefault(language_name(cell.test.language), []).append(row)
    return dict(sorted(rows.items()))


def _row(results: Results, cell: ResultCell, names_training: bool) -> OverviewRow:
    details = [f"trained on {cell.system.train.name}"] if names_training else []
    if cell.shots:
        source = cell.source_of_labels
        details.append(f"after {plural(cell.shots, 'label')}{f' of {source}' if source else ''}")
    if results.metric in cell.scores:
        score = score_entry(results, cell, results.metric, with_published=False)
    else:
        score = Entry(f"-{marks(results, cell, results.metric)}")
    recall = cell.share(abusive=True).value if cell.labels.any() else None
    fpr = None if cell.labels.all() else cell.share(abusive=False).value
    return OverviewRow(cell.test.domain, details, score, recall, fpr, float(cell.labels.mean()))


def overview_table(results: Results) -> ReportTable:
    entries = []
    for language, rows in rows_by_language(results).items():
        for row in rows:
            labels = language, ", ".join([row.domain, *row.details])
            shares = {
                "abuse missed": None if row.recall is None else 100 - row.recall,
                "harmless flagged": row.fpr,
            }
            entries.append((labels, SHORT_NAMES[results.metric], replace(row.score, lead=None)))
            entries += [(labels, name, Entry(percent(share))) for name, share in shares.items()]
    marks_used = "".join(str(entry) for _, _, entry in entries)
    notes = ["± is half a 95% interval.", *explained(marks_used)]
    title = "The set-up that was best on dev, on each test set"
    return ReportTable.of("overview", title, ("language", "test set"), entries, notes)


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{share:.1f}%" if 0 < share < 9.95 else f"{share:.0f}%"


def share_right(abuse_rate: float, recall: float, fpr: float) -> float:
    """Return the percentage of flags that are right at a share of abuse."""
    hits = abuse_rate * recall
    return 100 * hits / (hits + (1 - abuse_rate) * fpr) if hits else 0.0
