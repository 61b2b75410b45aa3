"""Where a folder's sets come from, and what each of its systems has learnt from them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property

from xhate_ray.data.benchmark import Benchmark, LabelledTexts, TrainSet
from xhate_ray.data.catalogue import benchmark_of
from xhate_ray.data.learnt import (
    DigestedSets,
    Learnt,
    LearntSet,
    ScoredSet,
    overlap_notes,
    read_learnt,
)
from xhate_ray.planning.plans import Group
from xhate_ray.report.scores.cells import ResultCell, System
from xhate_ray.steps.corpus import Corpus
from xhate_ray.steps.set_names import MIXED, SetName
from xhate_ray.store.external import ExternalSystem
from xhate_ray.store.folder import ResultsFolder


class Sources:
    def __init__(self, folder: ResultsFolder, read: Callable[[str], LabelledTexts]) -> None:
        self._folder, self._sets = folder, DigestedSets(read)
        self.scored = self._sets.scored
        self._corpus = cache(self._corpus_of)
        self._learnt: dict[tuple[str, ...], Learnt] = {}

    def benchmark(self, domain: str) -> Benchmark:
        """Return a domain's benchmark, which is empty if the domain is the user's own."""
        return Benchmark((), (), {}) if domain in self._own_domains else benchmark_of(domain)

    def learnt(self, system: System, adapt_sets: Iterable[str] = ()) -> Learnt:
        """Return what a system has learnt, also from the labels of these adapt sets."""
        if system.identity not in self._learnt:
            self._learnt[system.identity] = self._of_system(system)
        learnt = self._learnt[system.identity]
        for name in adapt_sets:
            learnt = learnt.with_labels(SetName(name), self._sets.learnt(name))
        return learnt

    def notes(self, groups: Iterable[Group], cells: Iterable[ResultCell]) -> list[str]:
        """Say where the groups' dev texts and the cells' test texts stand in what was learnt."""
        of_tests = [
            (self.scored(cell.test.name), one) for cell in cells for one in cell.learnt.sets
        ]
        of_dev = [pair for group in groups for pair in self._dev_and_training(group)]
        return list(dict.fromkeys(overlap_notes(of_tests + of_dev)))

    def _dev_and_training(self, group: Group) -> Iterator[tuple[ScoredSet, LearntSet]]:
        """Yield dev sets with their training sets, unless a join or folds keep the two apart."""
        if not (group.train.is_balanced or group.candidates[0].folds):
            for dev in group.train.dev_parts:
                yield from (
                    (self.scored(dev), self._sets.learnt(x)) for x in group.train.train_parts
                )

    def _of_system(self, system: System) -> Learnt:
        if isinstance(system, ExternalSystem) and (own := read_learnt(system.place(self._folder))):
            return own
        train = system.train
        sets = [*map(self._sets.learnt, train.train_parts + train.dev_parts)]
        if run := system.parent:
            sets.append(self._corpus(run.parent, run.variant))
        written_for = (
            (domain, tested)
            for domain in train.domains
            if (tested := self.benchmark(domain).written_for.get(domain))
            and tested not in self._own_domains
        )
        languages = self._languages(train)
        return Learnt(train.name, train.domains, languages, tuple(written_for), tuple(sets))

    def _languages(self, train: TrainSet) -> tuple[str, ...]:
        """Spell out the languages of a mixed source, if its benchmark knows them."""
        found = []
        for part in train.train_parts:
            languages = train.language_of(part).split("+")
            if languages == [MIXED]:
                languages = [*self.benchmark(part.domain).languages.get(part.domain, languages)]
            found += languages
        return tuple(dict.fromkeys(found))

    def _corpus_of(self, corpus: Corpus, variant: str) -> LearntSet:
        name = f"the {variant} corpus of {corpus.language}"
        return LearntSet.of_corpus(name, self._folder.of(corpus) / f"{variant}.txt")

    @cached_property
    def _own_domains(self) -> set[str]:
        # A domain of the user's may have a benchmark's name, without being a translation of it.
        entries = [e for run in self._folder.runs() for e in run.experiment.get("data") or []]
        return {entry["domain"] for entry in entries if not entry.get("translation_of")}
