"""One system's cells, with its training sets as sources and its test sets as targets."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from xhate_ray.data.benchmark import TestSet, TrainSet
from xhate_ray.data.learnt import Learnt
from xhate_ray.planning.plans import Group
from xhate_ray.planning.train_sets import EACH
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.results import Results
from xhate_ray.steps.baseline import BASELINE

OTHER_LANGUAGES = "all other languages"


@dataclass(frozen=True)
class Matrix:
    results: Results
    system: str
    cells: dict[tuple[TrainSet, TestSet], ResultCell]

    @cached_property
    def trains(self) -> list[TrainSet]:
        return list(dict.fromkeys(train for train, _ in self.cells))

    @cached_property
    def sources(self) -> list[TrainSet]:
        """The training sets that are no joins, by language. Those without a test set come last."""
        single = (one for one in self.trains if len(one.languages) == 1 and not one.is_balanced)
        tested = {train for train, test in self.cells if _is_own(train, test)}
        return sorted(single, key=lambda train: (train not in tested, train.language))

    @cached_property
    def joins(self) -> list[TrainSet]:
        """The joined sets that get a row of their own, unlike those that leave one language out."""
        shown = {*self.sources, *map(self._without, self._languages)}
        return [train for train in self.trains if train not in shown]

    @cached_property
    def targets(self) -> list[TestSet]:
        """The sources' own test sets come first and in their order, which makes the diagonal."""
        tests = dict.fromkeys(test for _, test in self.cells)
        own = [test for source in self.sources for test in tests if _is_own(source, test)]
        return list(dict.fromkeys([*own, *tests]))

    def in_domain(self, test: TestSet) -> ResultCell | None:
        own = (self.cells.get((source, test)) for source in self.sources if _is_own(source, test))
        return next(filter(None, own), None)

    def other_languages(self, test: TestSet) -> ResultCell | None:
        """Return the cell of the model that learnt from all the sets in other languages."""
        train = self._without(test.language)
        return self.cells.get((train, test)) if train else None

    def external(self, test: TestSet) -> list[ResultCell]:
        """Return the cells of the systems that `xhate score` has added."""
        systems = (one for one in self.results.external if one.model != BASELINE)
        return [cell for one in systems if (cell := self.results.cell(one, test)).runs]

    def column(self, test: TestSet) -> list[ResultCell]:
        """Return a target's cells in all rows but that of the other languages."""
        own = (self.cells.get((train, test)) for train in self.sources + self.joins)
        return [*filter(None, own), *self.external(test)]

    def best_foreign(self, test: TestSet) -> ResultCell | None:
        """Return the best single source in another language. Only tables may use this choice."""
        found = filter(None, (self.cells.get((source, test)) for source in self.sources))
        cells = self.results.for_means(cell for cell in found if cell.in_new_language)
        metric = self.results.table_metric
        return max(cells, key=lambda cell: self.results.lead(cell, metric), default=None)

    @cached_property
    def _learnt(self) -> dict[TrainSet, Learnt]:
        return {train: cell.learnt for (train, _), cell in self.cells.items()}

    @cached_property
    def _languages(self) -> set[str]:
        return {language for train in self.trains for language in train.languages}

    def _without(self, language: str) -> TrainSet | None:
        foreign = [train for train in self.trains if self._learnt[train].lacks_language(language)]
        parts = {part for train in foreign for part in train.train_parts}
        for train in foreign:
            if {*train.train_parts} == parts and {*train.languages} == self._languages - {language}:
                return train
        return None


def row_name(train: TrainSet) -> str:
    if len(train.languages) > 1:
        return f"{train.name} ({len(train.languages)} languages)"
    return f"{train.name} ({train.language})"


def matrices(results: Results) -> Iterator[Matrix]:
    """Yield a matrix for each system that was trained in several languages, or on `each` set."""
    by_system: dict[str, dict[tuple[TrainSet, TestSet], ResultCell]] = defaultdict(dict)
    for cell in results.with_f1(results.zero_shot):
        if isinstance(cell.system, Group) and not cell.system.parent:
            by_system[results.name(cell.system)][cell.system.train, cell.test] = cell
    is_asked_for = any(EACH in run.experiment["train"] for run in results.folder.runs())
    for system, cells in by_system.items():
        matrix = Matrix(results, system, cells)
        if is_asked_for or len({train.language for train in matrix.trains}) > 1:
            yield matrix


def _is_own(source: TrainSet, test: TestSet) -> bool:
    return test.domain in source.domains and test.language == source.language
