"""Test sets of one class. They have a false-positive rate or a recall, and no F1."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, stdev

import numpy as np

from xhate_ray.data.benchmark import TestSet
from xhate_ray.report import bootstrap
from xhate_ray.report.entries import BY_RATE, BY_RATE_NOTE, PROVISIONAL
from xhate_ray.report.results import ResultCell, Results, Score
from xhate_ray.report.table import NOT_YET, Entry, ReportTable, number
from xhate_ray.scoring.metrics import Floats, defined_scores, only_metric

RATE_NAMES = {"fpr": "false-positive rate", "recall": "recall"}
RATES_NOTE = (
    "A test set of one class has no F1. Without an abusive text it gets fpr, the false-positive "
    "rate: the share that is flagged, where lower is better. With only abusive texts it gets "
    "recall."
)


def rate_name(results: Results, test: TestSet) -> str | None:
    """None for a set of both classes."""
    return only_metric(results.labels(test))


def with_f1(results: Results, cells: Iterable[ResultCell]) -> list[ResultCell]:
    return [cell for cell in cells if not rate_name(results, cell.test)]


def defined(results: Results, cell: ResultCell) -> dict[str, Score]:
    """The cell's scores that mean something on its test set."""
    if not (cell.seeds and rate_name(results, cell.test)):
        return cell.scores
    return rate(results.labels(cell.test), [*cell.seeds.values()], [*cell.thresholds.values()])


def rate(labels: np.ndarray, seeds: Sequence[Floats], cuts: Sequence[float]) -> dict[str, Score]:
    """For labels of one class."""
    metric = only_metric(labels)
    assert metric
    values = [defined_scores(labels, *seed)[metric] for seed in zip(seeds, cuts, strict=True)]
    spread = stdev(values) if len(values) > 1 else np.nan
    # Resampling would claim certainty for a rate of 0 or 100, which these sets often have.
    low, high = _wilson(fmean(values) / 100, len(labels))
    resampled = bootstrap.resampled(metric, labels, seeds, cuts)
    return {metric: Score(fmean(values), 100 * low, 100 * high, spread, resampled)}


def rate_entry(score: Score, marks: str = "") -> Entry:
    return Entry(number(score.value) + marks, f"{number(score.low)} to {number(score.high)}")


def rate_tables(results: Results) -> Iterator[ReportTable]:
    cells = [c for c in results.cells if c.fits_its_mlm and rate_name(results, c.test)]
    entries = []
    for cell in cells:
        system, test, metric = cell.system, cell.test, rate_name(results, cell.test)
        assert metric
        entry = Entry(NOT_YET)
        if cell.seeds:
            marks = {BY_RATE: cell.reads_test_texts, PROVISIONAL: not cell.complete}
            shown = "".join(mark for mark, applies in marks.items() if applies)
            entry = rate_entry(defined(results, cell)[metric], shown)
        row = results.name_with_mlm(system), system.train.name, test.language
        entries.append((row, f"{test.domain}: {RATE_NAMES[metric]}", entry))
    notes = [RATES_NOTE, "Beside each stands Wilson's 95% interval."]
    if any(cell.reads_test_texts for cell in cells):
        notes.append(f"{BY_RATE_NOTE} Its rate was set, and says nothing of the model.")
    if any(cell.seeds and not cell.complete for cell in cells):
        notes.append(f"Marked {PROVISIONAL}: provisional, since trials are missing.")
    if entries:
        headings = "model", "trained on", "language"
        yield ReportTable.of("one-class-sets", "Test sets of one class", headings, entries, notes)


def rate_findings(results: Results, cells: Iterable[ResultCell]) -> Iterator[str]:
    rates: dict[TestSet, list[float]] = {}
    for cell in cells:
        if metric := rate_name(results, cell.test):
            rates.setdefault(cell.test, []).append(defined(results, cell)[metric].value)
    for test, values in rates.items():
        low, high = number(min(values)), number(max(values))
        found = f"{low}%" if low == high else f"from {low}% to {high}%, by model"
        if rate_name(results, test) == "fpr":
            yield f"{test.name} holds no abusive text. The false-positive rate there is {found}."
        else:
            yield f"{test.name} holds only abusive texts. The recall there is {found}."


def _wilson(share: float, texts: int) -> tuple[float, float]:
    z = 1.959964
    centre = share + z**2 / (2 * texts)
    half = z * (share * (1 - share) / texts + z**2 / (4 * texts**2)) ** 0.5
    scale = 1 + z**2 / texts
    return max(0.0, (centre - half) / scale), min(1.0, (centre + half) / scale)
