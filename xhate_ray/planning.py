"""From an experiment to its distinct steps.

Test languages and domains are no training axes: a fine-tune predicts every test set that its
model can read, and depends on a language only through its MLM parent.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from xhate_ray import pretrained
from xhate_ray.data.benchmark import Benchmark, TestSet, TrainSet
from xhate_ray.data.corpus_sources import name_of as corpus_name
from xhate_ray.errors import XhateError, unknown
from xhate_ray.experiment import Experiment
from xhate_ray.pretrained import Pretrained
from xhate_ray.steps import Corpus, Finetune, Input, Mlm, Step

MAX_FINETUNES = 100_000


@dataclass(frozen=True)
class CorpusInputs:
    location: str
    version: str
    cues: Input
    excluded: tuple[str, ...]
    """The test sets of the first run. One that is added later must not change the corpus."""


@dataclass
class Pins:
    """The exact inputs of a results folder. The first run that uses one records it."""

    data: dict[str, str] = field(default_factory=dict)
    models: dict[str, Pretrained] = field(default_factory=dict)
    corpora: dict[str, CorpusInputs] = field(default_factory=dict)


@dataclass(frozen=True)
class Group:
    """The grid of one (start checkpoint, train set). One of its points wins."""

    train: TrainSet
    tests: tuple[TestSet, ...]
    finetunes: tuple[Finetune, ...]

    @property
    def model(self) -> str:
        return self.finetunes[0].model.name

    @property
    def parent(self) -> Mlm | None:
        return self.finetunes[0].parent

    @property
    def mlm(self) -> str:
        return self.parent.variant if self.parent else "none"

    @property
    def mlm_language(self) -> str:
        return self.parent.parent.language if self.parent else ""

    @property
    def identity(self) -> tuple[str, ...]:
        """Its place in the tables."""
        return self.model, self.mlm, self.mlm_language, self.train.name

    @property
    def label(self) -> str:
        return self.finetunes[0].group_label

    @cached_property
    def predicted(self) -> tuple[str, ...]:
        """Its test sets and their originals, against which a translation's errors are read."""
        sets = [*self.tests, *filter(None, (test.twin for test in self.tests))]
        return tuple(dict.fromkeys(test.name for test in sets))

    @cached_property
    def points(self) -> list[list[Finetune]]:
        """The steps of each grid point: one for each seed."""
        by_point = itertools.groupby(self.finetunes, key=lambda step: step.point)
        return [list(steps) for _, steps in by_point]


@dataclass(frozen=True)
class Plan:
    groups: tuple[Group, ...]
    notices: tuple[str, ...] = ()
    """What the experiment names but the plan leaves out, and why."""

    @cached_property
    def finetunes(self) -> list[Finetune]:
        return [step for group in self.groups for step in group.finetunes]

    @cached_property
    def mlm_runs(self) -> list[Mlm]:
        return list(dict.fromkeys(group.parent for group in self.groups if group.parent))

    @cached_property
    def corpora(self) -> list[Corpus]:
        return list(dict.fromkeys(run.parent for run in self.mlm_runs))

    @property
    def steps(self) -> list[Step]:
        """Parents come before their children."""
        return [*self.corpora, *self.mlm_runs, *self.finetunes]

    @property
    def data_names(self) -> list[str]:
        """Every labelled set that some step reads."""
        names = [test.name for corpus in self.corpora for test in corpus.excluded]
        for group in self.groups:
            names += [*group.train.train_parts, *group.train.dev_parts, *group.predicted]
        return list(dict.fromkeys(names))


def make_plan(experiment: Experiment, benchmark: Benchmark, pins: Pins) -> Plan:
    """It reads nothing. An input that is not pinned yet gets an empty version."""
    by_name = {train.name: train for train in benchmark.train_sets}
    _check_names("training set", experiment.train, by_name)
    train_sets = [by_name[name] for name in experiment.train]
    tests = _selected_tests(experiment, benchmark)
    planner = _Planner(experiment, benchmark, pins)
    starts = [
        (model, parent, readable)
        for model in model_locations(experiment).values()
        if (readable := planner.readable(model, tests))
        for parent in planner.parents(model, readable, train_sets)
    ]
    if not starts:
        raise XhateError("there is nothing to train. " + " ".join(planner.notices))
    size = len(starts) * len(train_sets) * math.prod(map(len, planner.grid_axes))
    if size > MAX_FINETUNES:
        raise XhateError(f"the grid has {size:,} fine-tunes; the limit is {MAX_FINETUNES:,}.")
    groups = [
        Group(train, readable, tuple(planner.finetunes(model, parent, train)))
        for (model, parent, readable), train in itertools.product(starts, train_sets)
    ]
    return Plan(tuple(groups), tuple(planner.notices))


def model_locations(experiment: Experiment) -> dict[str, str]:
    """From each model's name in the tables to where it is."""
    names = Counter(map(pretrained.name_of, experiment.models))
    if (commonest := names.most_common(1)[0])[1] > 1:
        raise XhateError(f'two models would both be called "{commonest[0]}". Rename one folder.')
    return dict(zip(names, experiment.models, strict=True))


def _selected_tests(experiment: Experiment, benchmark: Benchmark) -> list[TestSet]:
    _check_names("test domain", experiment.test, (test.domain for test in benchmark.test_sets))
    tests = [test for test in benchmark.test_sets if test.domain in experiment.test]
    _check_names("language", experiment.languages, (test.language for test in tests))
    if experiment.languages:
        tests = [test for test in tests if test.language in experiment.languages]
    _check_names("MLM language", experiment.mlm_languages, (test.language for test in tests))
    return tests


def _check_names(kind: str, names: Iterable[str], valid: Iterable[str]) -> None:
    valid = set(valid)
    for name in names:
        if name not in valid:
            raise XhateError(unknown(kind, name, valid))


class _Planner:
    def __init__(self, experiment: Experiment, benchmark: Benchmark, pins: Pins) -> None:
        self.experiment, self.benchmark, self.pins = experiment, benchmark, pins
        self.notices: list[str] = []
        # Sorted, so that the order in which values were typed cannot break a tie.
        axes = experiment.lr, experiment.dropout, experiment.batch_size, experiment.seeds
        self.grid_axes: list[Sequence[float]] = [sorted(axis) for axis in axes]

    def readable(self, model: str, tests: list[TestSet]) -> tuple[TestSet, ...]:
        if model not in self.experiment.english_only:
            return tuple(tests)
        if not (english := tuple(test for test in tests if test.language == "en")):
            self.notices.append(f"{model} is left out: it reads English alone.")
        return english

    def parents(
        self, model: str, tests: tuple[TestSet, ...], train_sets: list[TrainSet]
    ) -> Iterator[Mlm | None]:
        experiment = self.experiment
        variants = [variant for variant in ("rand", "filt") if variant in experiment.mlm]
        if "none" in experiment.mlm:
            yield None
        is_mbert = model == pretrained.MBERT
        if variants and model in experiment.skip_mlm and not (is_mbert and experiment.adapt_mbert):
            way_out = "--adapt-mbert adds it" if is_mbert else "see --skip-mlm"
            self.notices.append(f"{model} gets no MLM; {way_out}.")
            return
        languages = list(dict.fromkeys(test.language for test in tests))
        if experiment.mlm_languages:
            languages = [language for language in languages if language in experiment.mlm_languages]
        else:  # Adapt to the languages that training does not show, if there are any.
            trained = {train.language for train in train_sets}
            languages = [language for language in languages if language not in trained] or languages
        for language, variant in itertools.product(languages, variants):
            yield Mlm(
                model=self._model(model),
                parent=self._corpus(language),
                variant=variant,
                lr=experiment.mlm_lr,
                batch_size=experiment.mlm_batch_size,
                epochs=experiment.mlm_epochs,
                max_tokens=experiment.mlm_max_tokens,
                seed=experiment.mlm_seed,
                precision=experiment.precision,
            )

    def finetunes(self, model: str, parent: Mlm | None, train: TrainSet) -> Iterator[Finetune]:
        experiment, pinned_model = self.experiment, self._model(model)
        train_data, dev_data = self._data(train.train_parts), self._data(train.dev_parts)
        for lr, dropout, batch_size, seed in itertools.product(*self.grid_axes):
            yield Finetune(
                model=pinned_model,
                parent=parent,
                train=train.name,
                train_data=train_data,
                dev_data=dev_data,
                lr=lr,
                dropout=dropout,
                batch_size=int(batch_size),
                seed=int(seed),
                max_tokens=experiment.max_tokens,
                eval_every=experiment.eval_every or train.eval_every,
                patience=experiment.patience,
                max_evaluations=experiment.max_evaluations,
                precision=experiment.precision,
            )

    def _corpus(self, language: str) -> Corpus:
        experiment = self.experiment
        tests = [test for test in self.benchmark.test_sets if test.domain in experiment.test]
        names = tuple(sorted(test.name for test in tests if test.language == language))
        pinned = self.pins.corpora.get(language) or CorpusInputs("", "", Input("", ""), names)
        return Corpus(
            language=language,
            source=Input(corpus_name(pinned.location), pinned.version),
            column=experiment.corpus_column,
            cues=pinned.cues,
            match_prefixes=experiment.cue_prefixes,
            sentences=experiment.mlm_sentences,
            max_read_mb=float(experiment.corpus_max_mb),
            excluded=self._data(pinned.excluded),
            seed=experiment.mlm_seed,
        )

    def _model(self, location: str) -> Input:
        name = pretrained.name_of(location)
        return Input(name, self.pins.models[name].revision if name in self.pins.models else "")

    def _data(self, names: Iterable[str]) -> tuple[Input, ...]:
        return tuple(Input(name, self.pins.data.get(name, "")) for name in names)
