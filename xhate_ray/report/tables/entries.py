"""How a cell's score is written in a table, and the legend that explains it."""

from collections.abc import Sequence

from xhate_ray.data.benchmark import TestSet
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.intervals import Score
from xhate_ray.report.scores.published import published_score
from xhate_ray.report.scores.results import OVERLAP_AT_MOST, Results
from xhate_ray.report.tables.table import NOT_YET, Entry
from xhate_ray.scoring.metrics import ALWAYS_HARMLESS, BY_COIN_TOSS
from xhate_ray.words import number

PROVISIONAL, NO_BETTER, ONE_CLASS, READS_TEXTS, OVERLAPS, ONE_SEED = "*", "†", "‡", "§", "¶", "°"
IN_VIEW = "#"
LEGEND = {
    PROVISIONAL: "provisional, since trials are missing",
    NO_BETTER: "it does not beat giving every text the same answer",
    ONE_CLASS: "a seed gives every text the same class",
    READS_TEXTS: "its offset or threshold was set on the unlabelled test texts",
    OVERLAPS: f"the model has met over {OVERLAP_AT_MOST:.0%} of the test texts in training",
    IN_VIEW: "no independent test, since training texts were written in view of this test set",
    ONE_SEED: "from one training, so ± leaves out the spread between seeds",
}


def score_entry(
    results: Results, cell: ResultCell, metric: str, gain: str = "", with_published: bool = True
) -> Entry:
    published = None if cell.shots else published_score(cell.system, cell.test, metric)
    paper = f"({published:.1f})" if with_published and published is not None else ""
    if not cell.scores:
        return Entry(NOT_YET, paper)
    score = cell.scores[metric]
    shown = marks(results, cell, metric) if metric in (results.metric, results.table_metric) else ""
    aside = " ".join(filter(None, [margin(score, cell.covers_seeds), gain, paper]))
    return Entry(number(score.value) + shown, aside, results.lead(cell, metric))


def trivial_entry(results: Results, test: TestSet, metric: str) -> Entry:
    if metric in BY_COIN_TOSS:
        return Entry(number(50), lead=0)
    name, score = results.trivial(test, metric)
    aside = [margin(score), "(harmless)" if name == ALWAYS_HARMLESS else ""]
    return Entry(number(score.value), " ".join(filter(None, aside)), lead=0)


def margin(score: Score, covers_seeds: bool = True) -> str:
    """Format a score's ±. It is empty if it rounds to zero, which would read as certainty."""
    if not score.margin >= 0.05:
        return ""
    return f"±{number(score.margin)}{'' if covers_seeds else ONE_SEED}"


def span(score: Score, covers_seeds: bool = True) -> str:
    if not score.margin >= 0.05:
        return ""
    return f"{number(score.low)} to {number(score.high)}{'' if covers_seeds else ONE_SEED}"


def legend(results: Results, cells: Sequence[ResultCell]) -> tuple[str, ...]:
    scored = [cell for cell in cells if cell.runs]
    used = "".join(marks(results, cell, results.table_metric) for cell in scored)
    if not all(cell.covers_seeds for cell in scored):
        used += ONE_SEED
    notes = explained(used)
    if any(published_score(c.system, c.test, results.table_metric) for c in cells if not c.shots):
        notes.insert(0, "In brackets: the published score.")
    if len(scored) < len(cells):
        notes.append(f"{NOT_YET}: no result yet.")
    return tuple(notes)


def explained(used: str) -> list[str]:
    return [f"Marked {mark}: {meaning}." for mark, meaning in LEGEND.items() if mark in used]


def is_no_better(results: Results, cell: ResultCell, metric: str | None = None) -> bool:
    lead = results.lead(cell, metric or results.metric)
    return lead < 1e-9  # A mean of equal scores may round upwards.


def marks(results: Results, cell: ResultCell, metric: str) -> str:
    has_f1 = results.metric in cell.scores
    applying = {
        NO_BETTER: has_f1 and metric not in BY_COIN_TOSS and is_no_better(results, cell, metric),
        ONE_CLASS: has_f1 and cell.one_class,
        READS_TEXTS: cell.reads_test_texts,
    }
    found = "".join(mark for mark, applies in applying.items() if applies)
    return found + flattery_marks(results, cell) + ("" if cell.complete else PROVISIONAL)


def flattery_marks(results: Results, cell: ResultCell) -> str:
    """Return the marks which say that a model has seen its test set in some way."""
    overlaps = OVERLAPS if results.overlaps(cell) else ""
    return overlaps + (IN_VIEW if cell.why_not_independent else "")
