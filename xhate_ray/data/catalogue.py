"""Every training and test set that an experiment can name."""

import pkgutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

from xhate_ray.data import benchmarks, own
from xhate_ray.data.benchmark import Benchmark, TrainSet
from xhate_ray.data.benchmarks import phrasebook, public, sample
from xhate_ray.data.benchmarks.public import PUBLIC
from xhate_ray.data.benchmarks.public.declarations import public_sets

EXTENDED = "extended"
"""This joins the public sets, the further ones and the phrasebook, each with its kinds of abuse."""
_ALL = "all"
_PREFIX = f"{benchmarks.__name__}."


class Catalogue:
    def __init__(
        self, data_dir: Path | None, own_data: Sequence[own.OwnData] = (), train: Sequence[str] = ()
    ) -> None:
        """`train` is the experiment's setting, which says whether it asks for the demo's sets."""
        self.notices: list[str] = []
        """These sentences say what a name means, where it could mean two things."""
        asked = [part.strip() for name in train for part in name.split("+")]
        modules = [m.name for m in pkgutil.iter_modules(benchmarks.__path__, _PREFIX)]
        if not self._keeps_demo(own_data, asked):
            modules.remove(sample.__name__)
        modules = [name for name in modules if name not in (public.__name__, phrasebook.__name__)]
        shipped = [import_module(module).benchmark(data_dir) for module in modules]
        users = own.benchmark(own_data, shipped)
        self.shipped_names: set[str] = {name for one in shipped for name in one.names}
        """A user's own set cannot have one of these names."""
        self.own = users
        # The public sets and the phrasebook give way to a user's own set of the same name.
        own_domains = {entry.domain for entry in own_data}
        self.public = public.benchmark(data_dir, without=own_domains)
        phrases = phrasebook.benchmark(without=own_domains)
        self._unlike = [self.public, phrases, users]
        self.benchmarks: list[Benchmark] = [*shipped, *self._unlike]
        self.train_sets = {train.name: train for one in self.benchmarks for train in one.train_sets}
        self.test_sets = [test for one in self.benchmarks for test in one.test_sets]
        self.adapt_sets = [adapt for one in self.benchmarks for adapt in one.adapt_sets]
        self.sources = {k: source for one in self.benchmarks for k, source in one.sources.items()}
        for language in ("", *dict.fromkeys(one.language for one in self.public.train_sets)):
            if others := [one for one in self.public.train_sets if one.language != language]:
                joined = self.join(others)
                self.train_sets.setdefault(joined.name, joined)
        further = [*self.public.further_sets, *phrases.further_sets]
        self.train_sets |= {train.name: train for train in further if train.name not in own_domains}
        left_out = {name for name, one in public_sets().items() if not one.in_extended}
        joined_sets = (x for x in (*self.public.train_sets, *further) if x.name not in left_out)
        newest = {train.domains: train for train in joined_sets}
        self.train_sets.setdefault(EXTENDED, replace(self.join([*newest.values()]), name=EXTENDED))
        if users.train_sets:
            self.train_sets[_ALL] = joined = self.join(users.train_sets)
            if _ALL in asked:
                self.notices.append(
                    f'In train, "all" means all your own training sets: {joined.name}. '
                    "For XHate-999's, write wul+trac+gao."
                )

    def join(self, sets: Sequence[TrainSet]) -> TrainSet:
        """Join training sets. Only the papers' benchmarks are joined just as they are."""
        if len(sets) == 1:
            return sets[0]
        name = self._public_name(sets) or "+".join(one.name for one in sets)
        joined = TrainSet.joined(name, [*sets], max(one.eval_every for one in sets))
        unlike = {part for one in self._unlike for part in one.sources}
        return replace(joined, is_balanced=not unlike.isdisjoint(joined.train_parts))

    def test_domains(self, names: Sequence[str]) -> list[str]:
        """Spell out `public`, which stands for the test sets of the public training sets."""
        tested = dict.fromkeys(test.domain for test in self.test_sets)
        if PUBLIC not in names or PUBLIC in tested:
            return [*names]
        paired = [one.name for one in self.public.train_sets if one.name in tested]
        return [*(name for name in names if name != PUBLIC), *paired]

    def _public_name(self, sets: Sequence[TrainSet]) -> str:
        """Return the short name of all the public sets, or of all but one language's."""
        every = self.public.train_sets
        lacking = {one.language for one in every} - {one.language for one in sets}
        if len(lacking) > 1 or [*sets] != [one for one in every if one.language not in lacking]:
            return ""
        return f"{PUBLIC}-without-{lacking.pop()}" if lacking else PUBLIC

    def _keeps_demo(self, own_data: Sequence[own.OwnData], asked: list[str]) -> bool:
        """Return whether the demo keeps its names, which users' own domains may well have."""
        shared = [entry.domain for entry in own_data if entry.domain in sample.NAMES]
        if not shared:
            return True
        defined = {entry.domain for entry in own_data if entry.train}
        demos = [name for name in asked if name in sample.NAMES and name not in defined]
        if demos:
            self.notices.append(
                f'No [[data]] table has a train file for "{demos[0]}", so it is the demo\'s set of '
                f'made-up texts, and your files for "{shared[0]}" join the demo\'s.'
            )
        return bool(demos)


def benchmark_of(name: str) -> Benchmark:
    """Return the benchmark of a training set or test domain; it is empty for own or joined sets."""
    return _shipped().get(name) or Benchmark((), (), {})


@cache
def _shipped() -> dict[str, Benchmark]:
    return {name: one for one in Catalogue(None).benchmarks for name in one.names}
