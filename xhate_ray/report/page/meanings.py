"""What the page's names and marks mean."""

from collections.abc import Iterable

from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables.entries import LEGEND
from xhate_ray.report.tables.overview import OverviewRow
from xhate_ray.report.tables.table import ReportTable

_MARKS = {
    **LEGEND,
    "!": "a difference beyond chance, at p<0.05",
}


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
