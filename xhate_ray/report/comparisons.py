"""Differences between two cells on the same rows: filt against rand, a language against English."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from xhate_ray.report import bootstrap
from xhate_ray.report.one_class import with_f1
from xhate_ray.report.results import ResultCell, Results
from xhate_ray.report.significance import LEVEL, holm, p_value
from xhate_ray.steps.training_options import TrainingOptions


@dataclass(frozen=True)
class Comparison:
    cell: ResultCell
    difference: float
    """The cell's score less its rival's."""
    low: float
    high: float
    p: float
    p_corrected: float = 1.0
    """For all the comparisons of its kind in the report."""

    @property
    def is_clear(self) -> bool:
        return self.p_corrected < LEVEL


@dataclass(frozen=True)
class Comparisons:
    languages: list[Comparison]
    filtering: list[Comparison]


def compare(results: Results) -> Comparisons:
    translated = (
        (cell, results.cell(cell.system, cell.test.original_set))
        for cell in with_f1(results, results.cells)
        if cell.test.original_set and cell.steps and cell.fits_its_mlm
    )
    filtered = (pair for pair in filt_and_rand(results) if comparable(*pair))
    return Comparisons(*(_family(pairs, results.metric) for pairs in (translated, filtered)))


def filt_and_rand(results: Results) -> Iterator[tuple[ResultCell, ResultCell]]:
    adapted = {
        (cell.system.mlm, results.name(cell.system), cell.system.train, cell.test): cell
        for cell in with_f1(results, results.cells)
        if cell.system.parent and cell.fits_its_mlm
    }
    for (variant, model, train, test), cell in adapted.items():
        if variant == "filt" and (rival := adapted.get(("rand", model, train, test))):
            yield cell, rival


def comparable(one: ResultCell, other: ResultCell) -> bool:
    """Two runs of one folder may have used other grids, seeds, searches or stopping rules."""

    def tuning(cell: ResultCell) -> object:
        group = cell.group
        drawn = group.search.space is not None  # Then each group has points of its own.
        points = len(group.points) if drawn else [point[0].point for point in group.points]
        steps = [
            replace(step, parent=None, options=TrainingOptions(), lr=0, dropout=0, batch_size=0)
            for step in group.points[0]
        ]
        return group.search, points, steps

    return bool(one.steps and other.steps) and tuning(one) == tuning(other)


def _family(pairs: Iterable[tuple[ResultCell, ResultCell]], metric: str) -> list[Comparison]:
    found = []
    for cell, rival in pairs:
        if cell.scores and rival.scores:
            ours, theirs = cell.scores[metric], rival.scores[metric]
            difference, resampled = ours.value - theirs.value, ours.resampled - theirs.resampled
            low, high = bootstrap.interval(resampled)
            found.append(Comparison(cell, difference, low, high, p_value(difference, resampled)))
    corrected = holm([comparison.p for comparison in found])
    return [replace(one, p_corrected=p) for one, p in zip(found, corrected, strict=True)]
