"""A test set's false-positive rate and recall, for each value of a column that the user names."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.intervals import Score, share_of
from xhate_ray.report.scores.results import Results

_CLASSES = {"fpr": False, "recall": True}
_LANGUAGES_SHOWN_APART = 3


@dataclass(frozen=True)
class GroupRate:
    column: str
    value: str
    """The column and the value are as the file has them."""
    heading: str
    group: str
    """These two say the same in plain words."""
    metric: str
    texts: int
    """The group has this many texts of the class that the metric is about."""
    score: Score


def group_rates(results: Results, cell: ResultCell) -> Iterator[GroupRate]:
    if not cell.runs:
        return
    domain = cell.test.domain
    words = {"": "none given", **results.benchmarks[domain].plain_words.get(domain, {})}
    for column, values in results.texts(cell.test.name).groups.items():
        groups, places = np.unique(values, return_inverse=True)
        for place, value in enumerate(groups.tolist()):
            plain = words.get(column, column), words.get(value.casefold(), value)
            for metric, abusive in _CLASSES.items():
                if texts := int(np.sum((places == place) & (cell.labels == abusive))):
                    score = cell.share(abusive, among=places == place)
                    yield GroupRate(column, value, *plain, metric, texts, score)


def pools(results: Results, cells: Iterable[ResultCell]) -> list[list[ResultCell]]:
    """Return the cells of each domain that has groups in too many languages to read one by one."""
    found, seen = defaultdict(list), Counter[object]()
    for cell in cells:
        if cell.runs and results.texts(cell.test.name).groups:
            # A test set's second cell, which has learnt labels, must not count its texts again.
            seen[cell.test, cell.system.train] += 1
            found[cell.test.domain, cell.system.train, seen[cell.test, cell.system.train]].append(
                cell
            )
    return [pool for pool in found.values() if len(pool) > _LANGUAGES_SHOWN_APART]


def pooled_rates(results: Results, pool: Sequence[ResultCell]) -> Iterator[GroupRate]:
    """Yield the rates over all the texts of a pool.

    Translations are too alike for these intervals to be shown. They only rank the groups.
    """
    alike = defaultdict(list)
    for rate in (rate for cell in pool for rate in group_rates(results, cell)):
        alike[rate.column, rate.metric, rate.group.casefold()].append(rate)
    for rates in alike.values():
        texts = sum(rate.texts for rate in rates)
        value = sum(rate.texts * rate.score.value for rate in rates) / texts
        yield replace(rates[0], texts=texts, score=share_of([value], texts))


def weakest(rates: Iterable[GroupRate]) -> dict[str, list[GroupRate]]:
    """Return each column's worst rate of each kind. The interval keeps out a small group's luck."""
    found: dict[str, list[GroupRate]] = defaultdict(list)
    for rate in sorted((rate for rate in rates if rate.value), key=_surely_worst_first):
        if all(rate.metric != other.metric for other in found[rate.heading]):
            found[rate.heading].append(rate)
    return found


def _surely_worst_first(rate: GroupRate) -> tuple[str, float]:
    return rate.metric, -rate.score.low if rate.metric == "fpr" else rate.score.high
