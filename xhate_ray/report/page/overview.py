"""What the page opens with: a table of languages, and what its names and marks mean."""

from collections.abc import Iterable
from dataclasses import dataclass

from xhate_ray.report.prose.languages import language_name
from xhate_ray.report.prose.summary import share_right
from xhate_ray.report.scores.best import answered_cells, shared_tests
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables.entries import LEGEND, marks, score_entry
from xhate_ray.report.tables.shots import source_of_labels
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.words import plural

_MARKS = {
    "±": "half the width of a 95% interval",
    **LEGEND,
    "!": "a difference beyond chance, at p<0.05",
}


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
        source = source_of_labels(cell)
        details.append(f"after {plural(cell.shots, 'label')}{f' of {source}' if source else ''}")
    if results.metric in cell.scores:
        score = score_entry(results, cell, results.metric, with_published=False)
    else:
        score = Entry(f"-{marks(results, cell, results.metric)}")
    recall = cell.share(abusive=True).value if cell.labels.any() else None
    fpr = None if cell.labels.all() else cell.share(abusive=False).value
    return OverviewRow(cell.test.domain, details, score, recall, fpr, float(cell.labels.mean()))


def domain_meanings(results: Results) -> dict[str, str]:
    """Return what a benchmark says of each of its domains, and what each joined set is made of."""
    meanings = {
        domain: benchmark.descriptions[domain]
        for domain, benchmark in results.benchmarks.items()
        if domain in benchmark.descriptions
    }
    for train in dict.fromkeys(group.train for group in results.plan.groups):
        if len(train.domains) > 1:
            *others, last = train.domains
            meanings[train.name] = f"the training texts of {', '.join(others)} and {last} together"
            if train.is_balanced:
                meanings[train.name] += ", with as many abusive as harmless ones from each"
    return meanings


def mark_meanings(tables: Iterable[ReportTable], rows: Iterable[OverviewRow]) -> dict[str, str]:
    """Return the meaning of each mark that stands beside a score on the page."""
    entries = [entry for table in tables for row in table.rows.values() for entry in row.values()]
    used = "".join(map(str, [*entries, *(row.score for row in rows)]))
    return {mark: meaning for mark, meaning in _MARKS.items() if mark in used}
