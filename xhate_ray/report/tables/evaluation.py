"""What `xhate evaluate` prints, as tables or as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.evaluation import Evaluation
from xhate_ray.report.scores.intervals import Score
from xhate_ray.report.statistics.release import Change
from xhate_ray.report.tables.csv_rows import rounded
from xhate_ray.report.tables.differences import tested_entry
from xhate_ray.report.tables.entries import margin
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.scoring.metrics import AT_RATE, METRIC_NAMES
from xhate_ray.words import number

_OF_FLAGS = {"recall": "found", "fpr": "wrongly flagged", "precision": "flags right"}
_OF_FLAGS |= {AT_RATE: "at your rate"}
_OF_SCORES = {"f1_macro": "macro F1", "auroc": "AUROC"} | _OF_FLAGS


def evaluation_tables(one: Evaluation) -> Iterator[ReportTable]:
    note = "In percent. ± is half a 95% interval."
    yield _scores(f"{one.name}, by language", "language", one.by_language, _OF_SCORES, note)
    if one.by_kind:
        yield _scores(f"{one.name}, by kind", "kind", one.by_kind, _OF_SCORES)
    if one.by_tier:
        yield _scores(f"{one.name}, by tier", "at least", one.by_tier, _OF_FLAGS)
    entries = []
    for band in one.bands:
        row = (f"{band.low:g} to {band.high:g}",)
        entries.append((row, "texts", Entry(f"{band.texts:,}")))
        entries.append((row, "on average", Entry(number(100 * band.probability))))
        entries.append((row, "abusive", _entry(band.abusive)))
        if band.at_rate is not None:
            entries.append((row, "at your rate", Entry(number(band.at_rate))))
    note = f"On average, the observed share is {one.calibration_error:.1f} points away."
    yield ReportTable.of("", f"{one.name}, by probability", ("probability",), entries, [note])


def change_table(changes: Sequence[Change]) -> ReportTable:
    entries = []
    for change in changes:
        row, one = (change.language, METRIC_NAMES[change.metric]), change.comparison
        entries.append((row, "first", Entry(number(one.theirs.value))))
        entries.append((row, "second", Entry(number(one.ours.value))))
        entries.append((row, "difference", tested_entry(one)))
        entries.append((row, "second is", Entry(change.verdict)))
    note = "A paired test over the texts. p is corrected by Holm's method for these rows."
    return ReportTable.of("", "The second against the first", ("language", "by"), entries, [note])


def _scores(
    title: str,
    heading: str,
    cells: Mapping[str, ResultCell],
    columns: Mapping[str, str],
    *notes: str,
) -> ReportTable:
    entries = []
    for name, cell in cells.items():
        counts = f"{cell.labels.sum():,} of {len(cell.labels):,}"
        entries.append(((name,), "abusive", Entry(counts)))
        scored = (metric for metric in columns if metric in cell.scores)
        entries += [((name,), columns[x], _entry(cell.scores[x])) for x in scored]
    return ReportTable.of("", title, (heading,), entries, notes)


def _entry(score: Score) -> Entry:
    return Entry(number(score.value), margin(score))


def evaluation_json(one: Evaluation) -> dict[str, Any]:
    def of_cells(cells: Mapping[str, ResultCell], metrics: Sequence[str] = ()) -> dict[str, Any]:
        return {
            name: {"texts": len(cell.labels), "abusive": int(cell.labels.sum())}
            | {x: _interval(score) for x, score in cell.scores.items() if x in (metrics or [x])}
            for name, cell in cells.items()
        }

    bands = [
        {"from": x.low, "to": x.high, "texts": x.texts, "probability": rounded(x.probability)}
        | {"abusive": _interval(x.abusive), "at_rate": x.at_rate and rounded(x.at_rate)}
        for x in one.bands
    ]
    return {
        "model": one.name,
        "languages": of_cells(one.by_language),
        "kinds": of_cells(one.by_kind),
        "tiers": of_cells(one.by_tier, [*_OF_FLAGS]),
        "probabilities": bands,
        "calibration_error": rounded(one.calibration_error),
    }


def change_json(change: Change) -> dict[str, Any]:
    one = change.comparison
    about = {"language": change.language, "metric": change.metric, "verdict": change.verdict}
    return about | {"difference": _interval(one.difference), "p_corrected": one.p_corrected}


def _interval(score: Score) -> dict[str, float | None]:
    return {"score": rounded(score.value), "low": rounded(score.low), "high": rounded(score.high)}
