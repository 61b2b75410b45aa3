"""What the page's charts plot, with both axes scaled to 0-100."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from xhate_ray.report.published import published_score
from xhate_ray.report.results import Results
from xhate_ray.report.table import number, signed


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


def against_published(results: Results) -> Chart | None:
    """Each mark is a cell: its score, then the ends of its interval."""
    metric = "f1_abusive"
    cells = [
        (cell, cell.scores[metric], theirs)
        for cell in results.cells
        if cell.scores and (theirs := published_score(cell.system, cell.test, metric))
    ]
    if not cells:
        return None
    axis = Axis.around([v for _, ours, theirs in cells for v in (ours.low, ours.high, theirs)], 10)
    marks = [
        Mark(
            f"{cell.group.label} on {cell.test.name}: {number(ours.value)}, published {theirs}",
            [(axis(theirs), axis(value)) for value in (ours.value, ours.low, ours.high)],
        )
        for cell, ours, theirs in cells
    ]
    gap = signed(fmean(ours.value - theirs for _, ours, theirs in cells))
    inside = sum(ours.low <= theirs <= ours.high for _, ours, theirs in cells)
    title = (
        f"Ours differ from the published scores by {gap} on average. "
        f"In {inside} of {len(cells)} cells the published score lies inside our interval."
    )
    return Chart(title, axis, axis, marks)


def learning_curves(results: Results) -> Iterator[Chart]:
    for group in {group.trained_as: group for group in results.plan.groups}.values():
        best = results.winners[group.identity]
        finished = [results.records[s.key] for s in group.finetunes if s.key in results.records]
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
            yield Chart(group.label, x, y, marks)
