"""How a cell's score is written in a table, and the legend that explains it."""

from collections.abc import Sequence

from xhate_ray.data.benchmark import TestSet
from xhate_ray.report.published import published_score
from xhate_ray.report.results import ResultCell, Results, Score
from xhate_ray.report.table import NOT_YET, Entry, number

PROVISIONAL, NO_BETTER, ONE_CLASS, BY_RATE = "*", "†", "‡", "§"
BY_RATE_NOTE = f"Marked {BY_RATE}: its threshold was set on the unlabelled test texts."


def score_entry(results: Results, cell: ResultCell, metric: str, gain: str = "") -> Entry:
    published = published_score(cell.system, cell.test, metric)
    paper = f"({published:.1f})" if published is not None else ""
    if not cell.scores:
        return Entry(NOT_YET, paper)
    score = cell.scores[metric]
    marks = _marks(results, cell) if metric == results.metric else ""
    aside = " ".join(filter(None, [_margin(score), gain, paper]))
    return Entry(number(score.value) + marks, aside, results.lead(cell, metric))


def always_abusive_entry(results: Results, test: TestSet, metric: str) -> Entry:
    return score_with_margin(results.always_abusive(test)[metric], lead=0)


def score_with_margin(score: Score, lead: float | None = None) -> Entry:
    return Entry(number(score.value), _margin(score), lead)


def legend(results: Results, cells: Sequence[ResultCell]) -> tuple[str, ...]:
    marks = "".join(_marks(results, cell) for cell in cells if cell.scores)
    published = (published_score(cell.system, cell.test, results.metric) for cell in cells)
    notes = {
        "In brackets: the published score.": any(published),
        f"Marked {PROVISIONAL}: provisional, since trials are missing.": PROVISIONAL in marks,
        f"Marked {NO_BETTER}: it does not beat always answering abusive.": NO_BETTER in marks,
        f"Marked {ONE_CLASS}: a seed gives every text the same class.": ONE_CLASS in marks,
        BY_RATE_NOTE: BY_RATE in marks,
        f"{NOT_YET}: no result yet.": any(not cell.scores for cell in cells),
    }
    return tuple(note for note, applies in notes.items() if applies)


def is_no_better(results: Results, cell: ResultCell) -> bool:
    return results.lead(cell, results.metric) < 1e-9  # A mean of equal scores may round upwards.


def _marks(results: Results, cell: ResultCell) -> str:
    marks = {
        NO_BETTER: is_no_better(results, cell),
        ONE_CLASS: cell.one_class,
        BY_RATE: cell.reads_test_texts,
        PROVISIONAL: not cell.complete,
    }
    return "".join(mark for mark, applies in marks.items() if applies)


def _margin(score: Score) -> str:
    return f"±{number((score.high - score.low) / 2)}"
