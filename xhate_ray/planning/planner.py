"""Turn an experiment into its distinct steps.

Test languages and domains are no training axes: a fine-tune predicts every test set that its
model can read, and depends on a language only through its MLM parent.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from xhate_ray import pretrained
from xhate_ray.data.benchmark import TestSet, TrainSet
from xhate_ray.data.catalogue import Catalogue
from xhate_ray.data.corpus_sources import name_of as corpus_name
from xhate_ray.data.splits import NEWEST_SPLIT
from xhate_ray.errors import XhateError, check_names
from xhate_ray.planning.plans import CorpusInputs, FewShotGrid, Group, Pins, Plan
from xhate_ray.planning.stored_step import kinds
from xhate_ray.planning.train_sets import train_sets
from xhate_ray.planning.unused_files import unused_files
from xhate_ray.recipes.recipe import Start
from xhate_ray.spec.experiment import Experiment
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.corpus import Corpus
from xhate_ray.steps.inputs import Input
from xhate_ray.steps.mlm import Mlm
from xhate_ray.steps.set_names import MIXED
from xhate_ray.steps.setting_types import ALL

MAX_FINETUNES = 100_000
_ROWS_UNTIL_READ = 1000  # An adapt set is assumed to be this large until it has been read.


def make_plan(
    experiment: Experiment, catalogue: Catalogue, pins: Pins, finished: Iterable[Candidate] = ()
) -> Plan:
    """Plan without reading any file. An input that is not pinned yet gets an empty version."""
    return _Planner(experiment, catalogue, pins, finished).plan()


def with_other_steps(plan: Plan, experiment: Experiment, pins: Pins) -> Plan:
    """Add the steps that belong to no group, such as encodings and baselines."""
    trains = {group.train.name: group.candidates[0].train_data for group in plan.groups}
    steps = [step for kind in kinds().values() for step in kind.for_plan(trains, dict(experiment))]
    for group in plan.groups:
        sets = [*group.predicted, *(grid.adapt.name for grid in group.few_shot)]
        steps += [one for step in group.points[0] for one in step.needs(sets, pins.texts)]
    return replace(plan, other_steps=tuple(dict.fromkeys(steps)))


def model_locations(experiment: Experiment) -> dict[str, str]:
    """Return each model's location, by its name in the tables."""
    names = Counter(map(pretrained.name_of, experiment.models))
    commonest, count = names.most_common(1)[0]
    if count > 1:
        raise XhateError(f'two models would both be called "{commonest}". Rename one folder.')
    return dict(zip(names, experiment.models, strict=True))


class _Planner:
    def __init__(
        self,
        experiment: Experiment,
        catalogue: Catalogue,
        pins: Pins,
        finished: Iterable[Candidate],
    ) -> None:
        self.notices: list[str] = []
        if ignored := experiment.ignored_settings():
            listed = ", ".join(ignored)
            self.notices.append(f"The recipe {experiment.recipe} has no use for {listed}.")
            kept = experiment.model_dump(exclude_unset=True, exclude=set(ignored))
            experiment = Experiment(**kept)
        self.experiment, self.catalogue, self.pins = experiment, catalogue, pins
        self.notices += [*experiment.default_set_notices(), *catalogue.notices]
        self.recipe = experiment.make_recipe()
        self.rule = self.recipe.decision.at_abuse_rate(experiment.abuse_rate)
        self._splits = {_split_key(step): step.split for step in finished}

    def plan(self) -> Plan:
        experiment, recipe = self.experiment, self.recipe
        recipe.check(self.notices.append)
        recipe.check_kinds({x.domain for x in experiment.data if x.kind_labels or x.kind_columns})
        if experiment.accumulation_steps > 1 and experiment.gpu_path != "standard":
            raise XhateError("--accumulation-steps goes with --gpu-path standard.")
        tests = self.tests()
        languages = [test.language for test in tests]
        trains = train_sets(experiment, self.catalogue, languages, self.notices.append)
        joins = (train for train in trains if train.is_balanced)
        recipe.check_sources({part.domain for train in joins for part in train.train_parts})
        checkpoints = [
            (model, parent, readable)
            for model in model_locations(experiment).values()
            if (readable := self.readable(model, tests))
            for parent in self.parents(model, readable, trains)
        ]
        if not checkpoints or not trains:
            raise XhateError("there is nothing to train. " + " ".join(self.notices))
        if (size := len(checkpoints) * len(trains) * recipe.candidate_count) > MAX_FINETUNES:
            raise XhateError(f"the grid has {size:,} fine-tunes; the limit is {MAX_FINETUNES:,}.")
        groups = [group for one in checkpoints for group in self.groups(*one, trains)]
        self.check_few_shot(groups)
        self.check_files(Plan(tuple(groups)))
        return Plan(tuple(groups), tuple(self.notices))

    def check_files(self, plan: Plan) -> None:
        unused = list(unused_files(plan, self.experiment, self.catalogue))
        if unused and not self.experiment.allow_unused_files:
            way_out = "Change that setting, or pass --allow-unused-files to run without such files."
            raise XhateError("\n".join([*unused, way_out]))
        self.notices += unused

    @cached_property
    def named_tests(self) -> list[TestSet]:
        """The test sets of the domains in `test`, and the user's own, in every language."""
        every, domains = self.catalogue.test_sets, self.catalogue.test_domains(self.experiment.test)
        check_names("test domain", domains, (test.domain for test in every))
        own = () if self.experiment.allow_unused_files else self.catalogue.own.test_sets
        if added := dict.fromkeys(test.domain for test in own if test.domain not in domains):
            self.notices.append(f"Beside those in test, your own are tested: {', '.join(added)}.")
        return [test for test in every if test.domain in domains or test in own]

    def tests(self) -> list[TestSet]:
        experiment, every, tests = self.experiment, self.catalogue.test_sets, self.named_tests
        check_names("language", experiment.languages, (test.language for test in tests))
        if languages := experiment.languages:
            if not experiment.allow_unused_files:  # A file of mixed languages may hold these.
                languages += (MIXED,)
            tests = [test for test in tests if test.language in languages]
        if experiment.mlm != ("none",):
            tested = (test.language for test in tests)
            check_names("MLM language", experiment.mlm_languages, tested)
        rated = (language for language, _ in self.rule.flag_rates if language)
        check_names("flag_rate language", rated, (test.language for test in every))
        return tests

    def readable(self, model: str, tests: list[TestSet]) -> tuple[TestSet, ...]:
        if model not in self.experiment.english_only:
            return tuple(tests)
        if not (english := tuple(test for test in tests if test.language == "en")):
            self.notices.append(f"{model} is left out: it reads English alone.")
        return english

    def parents(
        self, model: str, tests: tuple[TestSet, ...], trains: list[TrainSet]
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
        known = self.pins.models.get(pretrained.name_of(model))
        if variants and known and not (known.has_mlm_head or self.recipe.makes_mlm_head):
            self.notices.append(
                f"{model} gets no MLM, since it has no masked-language head. xlm-roberta-base has."
            )
            return
        languages = list(dict.fromkeys(test.language for test in tests))
        if experiment.mlm_languages:
            languages = [language for language in languages if language in experiment.mlm_languages]
        else:  # Adapt to the languages that training does not show, if there are any.
            trained = {language for train in trains for language in train.languages}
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

    def few_shot(self, tests: tuple[TestSet, ...]) -> tuple[FewShotGrid, ...]:
        experiment, grids = self.experiment, []
        languages = {test.language for test in tests}
        if set(experiment.shots) - {0, ALL} and not self.catalogue.adapt_sets:
            raise XhateError("shots: no [[data]] table has an adapt file to draw them from.")
        for adapt in self.catalogue.adapt_sets:
            size = self.pins.rows.get(adapt.name, _ROWS_UNTIL_READ)
            shots = sorted({size if n == ALL else min(int(n), size) for n in experiment.shots if n})
            if shots and adapt.language in languages:
                version = self.pins.data.get(adapt.name, "")
                grids.append(FewShotGrid(adapt, version, size, tuple(shots), experiment.draws))
        return tuple(grids)

    def check_few_shot(self, groups: list[Group]) -> None:
        grids = [grid for group in groups for grid in group.few_shot]
        if (
            grids
            and self.experiment.keep_weights == "none"
            and not self.recipe.few_shot.is_correction
        ):
            raise XhateError("adapt needs the winners' weights. Leave out --keep-weights none.")
        if (size := sum(len(grid.shots) * grid.draws for grid in grids)) > MAX_FINETUNES:
            raise XhateError(f"there are {size:,} few-shot runs; the limit is {MAX_FINETUNES:,}.")

    def groups(
        self, model: str, parent: Mlm | None, tests: tuple[TestSet, ...], trains: list[TrainSet]
    ) -> Iterator[Group]:
        """Yield a group for each head and training set of one checkpoint."""
        recipe, pinned = self.recipe, self._model(model)
        known = self.pins.models.get(pinned.name)
        by_head: dict[str, dict[TrainSet, list[Candidate]]] = {}
        for train in trains:
            data = self._data(train.train_parts), self._data(train.dev_parts)
            for step in recipe.candidates(Start(pinned, known, parent, train, *data)):
                step = replace(step, reader=recipe.reader)
                if train.is_balanced:
                    step = replace(step, source_texts=self.experiment.max_source_texts)
                by_head.setdefault(step.head, {}).setdefault(train, []).append(self._split(step))
        alike = recipe.search, recipe.full_name, self.rule
        for by_train in by_head.values():
            for train, steps in by_train.items():
                yield Group(train, tests, tuple(steps), *alike, few_shot=self.few_shot(tests))

    def _split(self, step: Candidate) -> Candidate:
        """Give the step the folder's original dev split, so that scores stay comparable."""
        return replace(step, split=self._splits.get(_split_key(step), NEWEST_SPLIT))

    def _corpus(self, language: str) -> Corpus:
        experiment = self.experiment
        names = tuple(sorted(test.name for test in self.named_tests if test.language == language))
        pinned = self.pins.corpora.get(language) or CorpusInputs("", "", Input("", ""), names)
        excluded = tuple(map(Input, pinned.excluded, pinned.excluded_versions))
        return Corpus(
            language=language,
            source=Input(corpus_name(pinned.location), pinned.version),
            column=experiment.corpus_column,
            cues=pinned.cues,
            match_prefixes=experiment.cue_prefixes,
            sentences=experiment.mlm_sentences,
            max_read_mb=float(experiment.corpus_max_mb),
            excluded=excluded or self._data(pinned.excluded),
            seed=experiment.mlm_seed,
        )

    def _model(self, location: str) -> Input:
        name = pretrained.name_of(location)
        return Input(name, self.pins.models[name].revision if name in self.pins.models else "")

    def _data(self, names: Iterable[str]) -> tuple[Input, ...]:
        return tuple(Input(name, self.pins.data.get(name, "")) for name in names)


def _split_key(step: Candidate) -> tuple[object, ...]:
    return step.kind, step.train_data, step.dev_data, step.folds
