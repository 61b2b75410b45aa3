"""Paired differences: between languages, between filt and rand, and between systems."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from xhate_ray.data.benchmark import TestSet
from xhate_ray.report.scores.best import best_cells
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.intervals import FEWEST_SEEDS, LEVEL, Score, mean_of
from xhate_ray.report.scores.matrix import Matrix, matrices
from xhate_ray.report.scores.named import NamedSystem
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.significance import Difference, difference, holm
from xhate_ray.scoring.metrics import only_metric

HOW_TO_GET_A_VERDICT = (
    f"A verdict on a way of training needs {FEWEST_SEEDS} seeds: run the sweep again with "
    "--seeds 1 2 3."
)
Pair = tuple[ResultCell, ResultCell]


@dataclass(frozen=True)
class Comparison:
    pairs: Sequence[Pair]
    """Each pair is a cell and its rival. Over several pairs, the scores are means."""
    ours: Score
    theirs: Score
    difference: Difference
    p_corrected: float
    """This p is corrected by Holm's method for all the comparisons of its family."""

    @classmethod
    def of(cls, pairs: Sequence[Pair], score: Callable[[ResultCell], Score]) -> Self:
        ours, theirs = (mean_of([*map(score, side)]) for side in zip(*pairs, strict=True))
        found = difference(ours, theirs, all(map(_share_runs, pairs)), _least_p(pairs))
        return cls(pairs, ours, theirs, found, found.p)

    @property
    def p(self) -> float:
        return self.difference.p

    @property
    def cell(self) -> ResultCell:
        return self.pairs[0][0]

    @property
    def rival(self) -> ResultCell:
        return self.pairs[0][1]

    @property
    def covers_seeds(self) -> bool:
        return all(cell.covers_seeds for pair in self.pairs for cell in pair)

    @property
    def allows_verdict(self) -> bool:
        return all(cell.allows_verdict for pair in self.pairs for cell in pair)

    @property
    def complete(self) -> bool:
        return all(cell.complete for pair in self.pairs for cell in pair)

    @property
    def is_clear(self) -> bool:
        return self.allows_verdict and self.p_corrected < LEVEL

    @property
    def verdict(self) -> str:
        if not self.allows_verdict:
            return "too few seeds"
        if not self.is_clear:
            return "not clear"
        return "higher" if self.difference.value > 0 else "lower"


@dataclass(frozen=True)
class Comparisons:
    languages: list[Comparison]
    filtering: list[Comparison]
    systems: list[Comparison]
    """These set each best set-up against the other systems of its training set."""
    sources: list[Comparison]
    """These set a matrix's cells against the other languages' row. Each column is a family."""


def compare(results: Results) -> Comparisons:
    translated = (
        (cell, results.cell(cell.system, cell.test.original_set))
        for cell in results.with_f1(results.zero_shot)
        if cell.test.original_set and cell.steps and cell.fits_its_mlm
    )
    families = translated, filt_and_rand(results), _best_and_rivals(results)
    languages, filtering, systems = (
        family(([pair] for pair in one), results.table_metric) for one in families
    )
    sources = [
        one
        for matrix in matrices(results)
        for test in matrix.targets
        for one in _against_other_languages(matrix, test)
    ]
    return Comparisons(languages, filtering, systems, sources)


def _against_other_languages(matrix: Matrix, test: TestSet) -> list[Comparison]:
    results, rival = matrix.results, matrix.other_languages(test)
    if not rival:
        return []
    pairs = [(cell, rival) for cell in matrix.column(test) if cell is not rival]
    fair = ([pair] for pair in pairs if results.may_enter_a_mean(*pair))
    return family(fair, results.table_metric)


def compare_systems(
    results: Results, ours: NamedSystem, theirs: NamedSystem, metric: str
) -> list[Comparison]:
    """Compare two systems on each test set that both have, and last on the mean of several."""
    shared = [test for test in results.tests if test in ours.cells and test in theirs.cells]
    pairs = [(ours.cells[test], theirs.cells[test]) for test in shared]
    pairs = [pair for pair in pairs if all(metric in cell.scores for cell in pair)]
    pairs = [pair for pair in pairs if all(cell.fits_its_mlm for cell in pair)]
    for_mean = [pair for pair in pairs if results.may_enter_a_mean(*pair)]
    mean = family([for_mean], metric) if len(for_mean) > 1 else []
    return family(([pair] for pair in pairs), metric) + mean


def family(members: Iterable[Sequence[Pair]], metric: str) -> list[Comparison]:
    """Make the comparisons that have all their scores, and correct their p together."""
    found = [
        Comparison.of(pairs, lambda cell: cell.scores[metric])
        for pairs in members
        if all(cell.runs for pair in pairs for cell in pair)
    ]
    return corrected(found)


def corrected(found: Sequence[Comparison]) -> list[Comparison]:
    p_values = holm([comparison.p for comparison in found])
    return [replace(one, p_corrected=p) for one, p in zip(found, p_values, strict=True)]


def _least_p(pairs: Sequence[Pair]) -> float:
    """Return the sign test's lowest p for a set of one class, and 0 for any other.

    If two systems disagree on all of a few texts, every resample shows the same difference.
    """
    labels = pairs[0][0].labels
    return 0.5 ** (len(labels) - 1) if only_metric(labels) else 0.0


def _share_runs(pair: Pair) -> bool:
    """Say whether both come from the same trained models, so that a lucky seed cancels out."""
    one, other = pair
    spreads = {len(cell.without_each_seed or cell.runs) for cell in pair}
    return one.steps == other.steps and one.runs.keys() == other.runs.keys() and len(spreads) == 1


def filt_and_rand(results: Results) -> Iterator[Pair]:
    """Yield the pairs of a filt and a rand cell that differ in their corpus alone."""
    adapted = {
        (cell.system.mlm, results.name(cell.system), cell.system.train, cell.test): cell
        for cell in results.with_f1(results.zero_shot)
        if cell.system.parent and cell.fits_its_mlm
    }
    for (variant, model, train, test), cell in adapted.items():
        rival = adapted.get(("rand", model, train, test))
        if variant != "filt" or not rival or not (run := cell.system.parent):
            continue
        if tuned_alike(cell, rival) and replace(run, variant="rand") == rival.system.parent:
            yield cell, rival


def tuned_alike(one: ResultCell, other: ResultCell) -> bool:
    """Say whether two cells had the same grid, seeds, search and stopping rule."""

    def tuning(cell: ResultCell) -> object:
        group = cell.group
        suggested = group.search.space is not None  # Then each group has points of its own.
        points = len(group.points) if suggested else [point[0].point for point in group.points]
        return group.search, points, {step.fair_comparison_key for step in cell.steps}

    return bool(one.steps and other.steps) and tuning(one) == tuning(other)


def _best_and_rivals(results: Results) -> Iterator[Pair]:
    by_test = defaultdict(list)
    for cell in results.with_f1(results.zero_shot):
        by_test[cell.test].append(cell)
    for best in best_cells(results):
        for rival in by_test[best.test]:
            is_alike = rival.system.train == best.system.train or not rival.system.train.train_parts
            if rival is not best and rival.fits_its_mlm and is_alike:
                yield best, rival
