"""The tables of a test set's groups: over all its languages, and in each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from xhate_ray.report.scores.best import shared_tests
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.groups import GroupRate, group_rates, pooled_rates, pools
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables.entries import ONE_SEED, explained, flattery_marks, span
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.steps import slug
from xhate_ray.words import number, plural

_COLUMNS = {"fpr": ("harmless texts", "wrongly flagged"), "recall": ("abusive texts", "found")}
_MEANING = "Wrongly flagged is the false-positive rate, and found the recall, in percent"


def group_tables(results: Results, cells: Sequence[ResultCell]) -> Iterator[ReportTable]:
    """Yield the pooled tables first. Those of their single languages are folded away."""
    shared, pooled = shared_tests(cells), pools(results, cells)
    for pool in pooled:
        languages = ", ".join(cell.test.language for cell in pool)
        marks = "".join(flattery_marks(results, cell) for cell in pool)
        notes = [f"{_MEANING} of the texts in {languages}.", *explained(marks)]
        rates = pooled_rates(results, pool)
        where = f"{len(pool)} languages{''.join(dict.fromkeys(marks))}"
        yield from _tables(pool[0], rates, where, pool[0].test in shared, notes, is_pooled=True)
    for cell in cells:
        shots = f", with {plural(cell.shots, 'label')}" if cell.shots else ""
        notes = [
            f"{results.full_name(cell.system)}{shots}. {_MEANING} and with 95% intervals.",
            *explained("" if cell.covers_seeds else ONE_SEED),
        ]
        rates, is_in_pool = group_rates(results, cell), any(cell in pool for pool in pooled)
        for table in _tables(cell, rates, cell.test.language, cell.test in shared, notes):
            yield replace(table, is_main=not is_in_pool, is_folded=is_in_pool)


def _tables(
    cell: ResultCell,
    rates: Iterable[GroupRate],
    where: str,
    names_training: bool,
    notes: list[str],
    is_pooled: bool = False,
) -> Iterator[ReportTable]:
    """Yield a table for each column."""
    name = f"groups-{cell.test.domain}" + ("" if is_pooled else f"-{cell.test.language}")
    title = f"{cell.test.domain} in {where}"
    if names_training:
        name += f"-{slug(cell.system.train.name)}"
        title += f", trained on {cell.system.train.name}"
    if cell.shots:
        title += ", with labels" if is_pooled else f", with {plural(cell.shots, 'label')}"
    by_heading: dict[str, list[GroupRate]] = {}
    for rate in rates:
        by_heading.setdefault(rate.heading, []).append(rate)
    for place, (heading, own) in enumerate(by_heading.items(), start=1):
        entries = []
        for rate in sorted(own, key=_worst_first):
            count, share = _COLUMNS[rate.metric]
            interval = "" if is_pooled else span(rate.score, cell.covers_seeds)
            entries.append(((rate.group,), count, Entry(f"{rate.texts:,}")))
            entries.append(((rate.group,), share, Entry(number(rate.score.value), interval)))
        own_name = f"{name}-{place}{f'-{cell.shots}' if cell.shots else ''}"
        yield ReportTable.of(own_name, f"By {heading}: {title}", (heading,), entries, notes)


def _worst_first(rate: GroupRate) -> tuple[str, float]:
    return rate.metric, -rate.score.value if rate.metric == "fpr" else rate.score.value
