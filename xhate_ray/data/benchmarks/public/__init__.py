"""Openly licensed sets of abuse as people wrote it, fetched from their authors' repositories."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from xhate_ray.data.benchmark import Benchmark, LabelledTexts, TestSet, TrainSet, Warn
from xhate_ray.data.benchmarks.public.declarations import PublicSet, pinned_files, public_sets
from xhate_ray.data.benchmarks.public.files import PublicFile
from xhate_ray.data.benchmarks.public.parts import parts_of, published
from xhate_ray.files import cache_folder
from xhate_ray.steps.set_names import Part, SetName

PUBLIC = "public"
_EVAL_EVERY = 100


@dataclass(frozen=True)
class _Files:
    declared: PublicSet
    data_dir: Path | None

    def named(self, name: str) -> PublicFile:
        folder = (self.data_dir or cache_folder()) / PUBLIC / self.declared.name
        return PublicFile(pinned_files()[self.declared.name, name], folder, not self.data_dir)

    def fetch(self, name: str) -> bytes:
        return self.named(name).read()

    @cached_property
    def parts(self) -> dict[Part, LabelledTexts]:
        return parts_of(self.declared, self.fetch)


@dataclass(frozen=True)
class _Source:
    files: _Files
    name: SetName

    @property
    def downloads(self) -> bool:
        return not self.files.data_dir

    @property
    def download_sizes(self) -> dict[str, int]:
        return {file.url: file.pinned.bytes for file in self._needed if file.why_absent()}

    def why_absent(self) -> str | None:
        return next(filter(None, (file.why_absent() for file in self._needed)), None)

    def read(self, warn: Warn) -> LabelledTexts:
        declared = self.files.declared
        if declared.tests:
            return published(declared, declared.tests[self.name.language], self.files.fetch, "test")
        return self.files.parts[self.name.part]

    @property
    def _needed(self) -> list[PublicFile]:
        declared = self.files.declared
        names = [declared.archive] if declared.archive else [*declared.files.values()]
        if declared.tests:
            names = [declared.tests[self.name.language]]
        names += [*declared.beside, *(declared.lookup.files if declared.lookup else ())]
        return [*map(self.files.named, names)]


def benchmark(data_dir: Path | None, without: Collection[str] = ()) -> Benchmark:
    """Return the catalogue's sets, read from `data_dir/public` or else downloaded on demand."""
    sets = [declared for name, declared in public_sets().items() if name not in without]
    train_sets, further_sets, test_sets = [], [], []
    sources: dict[SetName, _Source] = {}

    def add(declared: PublicSet, names: list[SetName]) -> None:
        files = _Files(declared, data_dir)
        sources.update({name: _Source(files, name) for name in names})

    for declared in sets:
        tests = [TestSet(declared.name, language) for language in declared.test_languages]
        test_sets += tests
        names = [test.name for test in tests]
        if declared.files:
            train = TrainSet.of_domain(declared.name, declared.language, _EVAL_EVERY)
            train = replace(train, metric="f1_macro")
            if not declared.is_further:
                train_sets.append(train)
                add(declared.without_kinds(), [*train.train_parts, *train.dev_parts])
                train = train.with_kinds()
            if declared.is_further or declared.has_kinds:
                further_sets.append(train)
                names += [*train.train_parts, *train.dev_parts]
        add(declared, names)
    return Benchmark(
        tuple(train_sets),
        tuple(test_sets),
        sources,
        further_sets=tuple(further_sets),
        languages={one.name: one.holds_languages for one in sets if one.holds_languages},
        written_for={one.name: one.written_for for one in sets if one.written_for},
        descriptions={declared.name: declared.about for declared in sets},
        plain_words={declared.name: declared.plain_words for declared in sets},
        credits={declared.name: f"{declared.citation}. {declared.licence}." for declared in sets},
        share_alike=tuple(declared.name for declared in sets if "-SA" in declared.licence),
    )
