"""Find a plan's data, models and corpora, and pin them in the results folder.

Labelled sets and cue lists are copied into the folder. Workers and reports read them from there,
and a later run needs no other copy.
"""

from dataclasses import replace
from functools import cache

from xhate_ray import pretrained
from xhate_ray.data import corpus_sources
from xhate_ray.data.benchmark import Benchmark, LabelledTexts, Warn
from xhate_ray.data.catalogue import catalogue
from xhate_ray.data.cue_lists import cues_for
from xhate_ray.data.overlaps import overlaps
from xhate_ray.data.splits import train_and_dev
from xhate_ray.errors import XhateError
from xhate_ray.experiment import Experiment
from xhate_ray.ingredients import recipe_of
from xhate_ray.planning import make_plan, model_locations
from xhate_ray.plans import CorpusInputs, Plan
from xhate_ray.setting_types import HALF
from xhate_ray.steps import Corpus, Input, digest
from xhate_ray.store.folder import ResultsFolder, write_json


class Inputs:
    def __init__(self, experiment: Experiment, folder: ResultsFolder) -> None:
        self.experiment, self.folder = experiment, folder
        self.benchmark: Benchmark = catalogue(experiment.data_dir, experiment.data)
        self.pins = folder.pins()
        self._models = model_locations(experiment)
        self._cue_terms: dict[str, tuple[str, ...]] = {}
        for corpus in self.plan().corpora:
            self.pins.corpora[corpus.language] = self._corpus_inputs(corpus)

    def plan(self) -> Plan:
        """With the inputs as far as they are pinned."""
        return make_plan(self.experiment, self.benchmark, self.pins)

    def missing(self, plan: Plan, needed_models: set[str], downloads: bool = True) -> list[str]:
        """What the open steps need and this machine lacks; without `downloads`, for good."""
        absent = []
        for name in plan.data_names:
            source = self.benchmark.sources.get(name)
            wanted = source and (downloads or not source.downloads)
            if source and wanted and not self.folder.texts_file(name).exists():
                absent.append(source.why_absent())
        for name, location in self._models.items():
            wanted_model = name in needed_models and (downloads or pretrained.is_folder(location))
            if wanted_model and not pretrained.find(location, self._revision(name)):
                absent.append(pretrained.why_absent(location))
        finished = self.folder.finished(plan.corpora)
        for corpus in plan.corpora:
            if corpus not in finished:
                absent.append(
                    corpus_sources.why_absent(self.pins.corpora[corpus.language].location)
                )
        return [line for line in absent if line]

    def gather(self, plan: Plan, needed_models: set[str], warn: Warn) -> Plan:
        """Fetch, check and pin everything, and return the plan with its final keys."""
        if absent := self.missing(plan, needed_models, downloads=False):
            raise XhateError("\n".join(absent))
        for name in plan.data_names:
            self._gather_texts(name, warn)
        self._check_alignment(plan)
        self._check_splits(plan)
        for line in overlaps(((g.train, g.tests) for g in plan.groups), cache(self.folder.texts)):
            warn(line)
        for corpus in plan.corpora:
            self._gather_corpus(corpus.language)
        for name in dict.fromkeys(group.model for group in plan.groups):
            self._gather_model(name, plan, name in needed_models)
        self.folder.save_pins(self.pins)
        return self.plan()

    def _gather_texts(self, name: str, warn: Warn) -> None:
        source, copy = self.benchmark.sources.get(name), self.folder.texts_file(name)
        if source is None or (source.why_absent() and copy.exists()):
            found = self.folder.texts(name)
        else:
            found = source.read(warn)
        for note in found.notes:
            warn(note)
        if name.endswith(".train") and len(set(found.labels)) < 2:
            raise XhateError(f"{name}: every text has the label {found.labels[0]}.")
        self._refuse_change(f"the set {name}", self.pins.data.get(name), found.digest)
        if name not in self.pins.data or not copy.exists():
            write_json(copy, found)
        self.pins.data[name] = found.digest

    def _check_alignment(self, plan: Plan) -> None:
        for test in dict.fromkeys(test for group in plan.groups for test in group.tests):
            if test.twin:
                _check_twins(test.name, *map(self.folder.texts, (test.name, test.twin.name)))

    def _check_splits(self, plan: Plan) -> None:
        read = cache(self.folder.texts)
        for name, step in {(s.train, s.fold): s for s in plan.finetunes}.items():
            is_split = step.folds or len(step.dev_data) < len(step.train_data)
            if is_split and any(len(set(part.labels)) < 2 for part in train_and_dev(step, read)):
                way_out = "fewer --folds" if step.folds else "a dev file"
                raise XhateError(
                    f"{name[0]} has too few texts of one class to hold some out. "
                    f"Give it more, or {way_out}."
                )

    def _gather_model(self, name: str, plan: Plan, needed: bool) -> None:
        location, revision = self._models[name], self._revision(name)
        if needed or (pretrained.is_folder(location) and pretrained.find(location)):
            found = pretrained.inspect(location, pretrained.fetch(location, revision))
            self._refuse_change(f"the model {location}", revision, found.revision)
            self.pins.models[name] = found
        layers = self.pins.models[name].layers
        frozen = recipe_of(self.experiment).training["freeze_layers"]
        if frozen == HALF and not layers:
            raise XhateError(f"model {name} does not state its depth. Pass --freeze-layers N.")
        if frozen != HALF and layers and frozen > layers:
            raise XhateError(
                f"model {name} has {layers} layers, so --freeze-layers {frozen} is too many."
            )
        limit = self.pins.models[name].max_tokens
        adapted = any(run.model.name == name for run in plan.mlm_runs)
        for setting in ["max_tokens"] + ["mlm_max_tokens"] * adapted:
            if limit and getattr(self.experiment, setting) > limit:
                option = "--" + setting.replace("_", "-")
                raise XhateError(
                    f"model {name} reads at most {limit} tokens. Pass {option} {limit}."
                )

    def _corpus_inputs(self, corpus: Corpus) -> CorpusInputs:
        """A source or cue list that the user names anew makes a new corpus; else the pin holds."""
        experiment, language = self.experiment, corpus.language
        pinned = self.pins.corpora.get(language)
        location = corpus_sources.chosen(language, experiment.corpus, experiment.data_dir)
        location = location or (pinned.location if pinned else corpus_sources.default(language))
        same_source = pinned and corpus.source.name == corpus_sources.name_of(location)
        cues = cues_for(language, experiment.cues)
        self._cue_terms[language] = cues.terms
        return CorpusInputs(
            location=location,
            version=corpus.source.version if same_source else "",
            cues=Input(cues.name, digest(cues.terms)),
            excluded=tuple(test.name for test in corpus.excluded),
        )

    def _gather_corpus(self, language: str) -> None:
        pinned = self.pins.corpora[language]
        location = pinned.location
        is_local = not location.startswith(corpus_sources.HUB)
        if not pinned.version or (is_local and not corpus_sources.why_absent(location)):
            version = corpus_sources.version(location)
            self._refuse_change(f"the corpus {location}", pinned.version, version)
            self.pins.corpora[language] = replace(pinned, version=version)
        write_json(self.folder.cues_file(pinned.cues), self._cue_terms[language])

    def _revision(self, name: str) -> str | None:
        return self.pins.models[name].revision if name in self.pins.models else None

    def _refuse_change(self, what: str, pinned: str | None, found: str) -> None:
        if pinned and pinned != found:
            raise XhateError(
                f"{what} has changed since {self.folder.path} first used it, and one table must "
                "not mix the two. Restore it, or start a new folder with --out."
            )


def _check_twins(name: str, translation: LabelledTexts, original: LabelledTexts) -> None:
    if len(translation.labels) != len(original.labels):
        counts = f"{len(translation.labels):,} rows and its original {len(original.labels):,}"
        raise XhateError(f"{name} has {counts}. A translation must match row for row.")
    for row, labels in enumerate(zip(translation.labels, original.labels, strict=True), start=1):
        if labels[0] != labels[1]:
            raise XhateError(f"{name}, row {row}: the label differs from its original's.")
