"""What the page's charts plot, with both axes scaled to 0-100."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from xhate_ray.report.languages import language_name
from xhate_ray.report.scores.best import best_cells
from xhate_ray.report.scores.published import published_score
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables import shots
from xhate_ray.scoring.metrics import precision_at_rate, score_of_counts
from xhate_ray.scoring.policy import Decisions
from xhate_ray.scoring.thresholds import outcomes_by_cut
from xhate_ray.words import number, plural, signed

_MOST_POINTS, _MOST_RUNS = 120, 5


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    @staticmethod
    def around(values: Sequence[float], step: float) -> "Axis":
        low = math.floor(min(values) / step) * step
        return Axis(low, max(math.ceil(max(values) / step) * step, low + step))

    def __call__(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 1)


@dataclass(frozen=True)
class Mark:
    label: str
    points: list[tuple[float, float]]
    kind: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    marks: list[Mark]
    ticks: tuple[tuple[float, str], ...] = ()
    """These labels stand along the x axis. Without them, its two ends are labelled."""


def against_published(results: Results) -> Chart | None:
    """Plot our scores against published ones. A mark holds a score, then its interval's ends."""
    metric = "f1_abusive"
    cells = [
        (cell, cell.scores[metric], theirs)
        for cell in results.zero_shot
        if metric in cell.scores and (theirs := published_score(cell.system, cell.test, metric))
    ]
    if not cells:
        return None
    axis = Axis.around([v for _, ours, theirs in cells for v in (ours.low, ours.high, theirs)], 10)
    marks = [
        Mark(
            f"{results.full_name(cell.system)}, on {cell.test.name}: {number(ours.value)}, "
            f"published {theirs}",
            [(axis(theirs), axis(value)) for value in (ours.value, ours.low, ours.high)],
        )
        for cell, ours, theirs in cells
    ]
    gap = signed(fmean(ours.value - theirs for _, ours, theirs in cells))
    inside = sum(ours.low <= theirs <= ours.high for _, ours, theirs in cells)
    title = (
        f"Ours differ from the published scores by {gap} on average. "
        f"In {inside} of {plural(len(cells), 'cell')} the published score lies inside our interval."
    )
    return Chart(title, axis, axis, marks)


def training_curves(results: Results) -> Iterator[Chart]:
    for group in {group.trained_as: group for group in results.plan.groups}.values():
        if group.candidates[0].tunes:  # Its curve is over a setting, not over updates.
            continue
        best = results.winners[group.identity]
        finished = [results.records[s.key] for s in group.candidates if s.key in results.records]
        lines = []
        for record in [*results.pruned[group.identity].values(), *finished]:
            assert record.training
            updates = [point["update"] for point in record.training.curve]
            kind = "winner" if record.step in best else record.training.stop_reason
            name = record.step.label.removeprefix(f"{group.label}_")
            lines.append((name, list(zip(updates, record.dev_curve, strict=True)), kind))
        if lines:
            x = Axis(0, max(points[-1][0] for _, points, _ in lines))
            y = Axis.around([score for _, points, _ in lines for _, score in points], 10)
            lines.sort(key=lambda line: line[2] == "winner")  # Drawn last, so on top.
            marks = [Mark(n, [(x(u), y(s)) for u, s in points], kind) for n, points, kind in lines]
            yield Chart(results.full_name(group), x, y, marks)


def scores_by_shots(results: Results) -> Iterator[Chart]:
    """Plot the score by number of labels, evenly spaced, with a band from worst draw to best."""
    for cells in shots.learning_curves(results):
        by_size = [[run[results.table_metric] for run in cell.by_run.values()] for cell in cells]
        x = Axis(-0.3, len(cells) - 0.7)
        y = Axis.around([score for scores in by_size for score in scores], 5)
        lowest, mean, highest = (
            [(x(place), y(of(scores))) for place, scores in enumerate(by_size)]
            for of in (min, fmean, max)
        )
        marks = [Mark("all draws", lowest + highest[::-1], "band"), Mark("mean", mean, "winner")]
        ticks = tuple((x(place), f"{cell.shots:,}") for place, cell in enumerate(cells))
        title = f"{shots.tested_on(cells[-1])}: {results.full_name(cells[0].system)}"
        yield Chart(title, x, y, marks, ticks)


def precision_and_recall(results: Results) -> Iterator[Chart]:
    """Plot each test set's best set-ups: a line for each seed, with a dot at its threshold."""
    whole = Axis(0, 100)
    for cell in results.with_f1(best_cells(results)):
        runs = [*cell.runs.values()][:_MOST_RUNS]
        marks = [mark for run in runs for mark in _trade_off(cell.labels, run, results.abuse_rate)]
        where = f"{language_name(cell.test.language)}, {cell.test.domain}"
        yield Chart(f"{where}: {results.full_name(cell.system)}", whole, whole, marks)


def _trade_off(
    labels: np.ndarray, decisions: Decisions, abuse_rate: float | None
) -> Iterator[Mark]:
    cuts, counts = outcomes_by_cut(labels, decisions.probabilities)
    recall = score_of_counts("recall", *counts)
    lines = {"winner": score_of_counts("precision", *counts)}
    if abuse_rate:
        lines["at-rate"] = precision_at_rate(abuse_rate, *counts)
    order = [cut for cut in np.argsort(cuts) if recall[cut] > 0]
    shown = order[:: 1 + len(order) // _MOST_POINTS]
    flags = counts[0] + counts[1]
    own = int(np.abs(flags - decisions.flags.sum()).argmin())
    for kind, precision in lines.items():
        points = np.column_stack([recall, precision]).round(1).tolist()
        yield Mark("every threshold", [tuple(points[cut]) for cut in shown], kind)
        yield Mark(f"threshold {decisions.threshold:.3g}", [tuple(points[own])], "dot")
