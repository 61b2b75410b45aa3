"""Find a plan's data, models and corpora, check them, and pin them in the results folder.

Labelled sets and cue lists are copied into the folder. Workers and reports read them from there.
A later run reads the files that it names again. A copy stands in for a file that is absent only
if it came from that very path.
"""

from dataclasses import replace

from xhate_ray import pretrained
from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts, Source, Warn, download_sizes_of, location_of
from xhate_ray.data.catalogue import Catalogue
from xhate_ray.data.learnt import DigestedSets, overlap_notes
from xhate_ray.data.splits import NEWEST_SPLIT, is_split, why_dev_cannot_choose
from xhate_ray.errors import XhateError
from xhate_ray.files.json_files import write_json
from xhate_ray.planning.few_shot import answered_with
from xhate_ray.planning.planner import make_plan, model_locations
from xhate_ray.planning.plans import Origin, Plan
from xhate_ray.schedule.corpora import Corpora
from xhate_ray.schedule.input_checks import (
    check_adapt_overlap,
    check_adapt_set,
    check_kinds,
    check_model_fits,
    check_translation,
)
from xhate_ray.spec.experiment import Experiment
from xhate_ray.steps import digest
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.set_names import SetName
from xhate_ray.store import migrations, origins
from xhate_ray.store.corrections import replace_texts
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.records import RunRecord, Sweep


class Inputs:
    """The data, models and corpora of one run. Nothing is written before `save`."""

    def __init__(
        self,
        experiment: Experiment,
        folder: ResultsFolder,
        sweep: Sweep | None,
        finished: list[Candidate],
        repeated: RunRecord | None = None,
    ) -> None:
        """`sweep` and `finished` are what earlier runs have left.

        A `repeated` run reads the folder's copies of the sets and corpora, and no original.
        """
        self._repeated = repeated
        self.experiment, self.folder, self._finished = experiment, folder, finished
        self._earlier_groups = sweep.groups if sweep else ()
        self.catalogue = Catalogue(experiment.data_dir, experiment.data, experiment.train)
        self.pins = pins = folder.pins()
        self.changed_texts: set[str] = set()
        """The test sets whose stored predictions do not fit the files that were read."""
        self.notices: list[str] = []
        self._models = model_locations(experiment)
        self._sets: dict[str, LabelledTexts] = {}
        self._gathered: set[str] = set()
        self._digested = DigestedSets(self._read)
        self._unsaved: list[str] = []
        migrations.complete_pins(pins, sweep)
        self._origins = origins.PinnedOrigins(pins, folder.path)
        self._check_data_dir()
        self._corpora = Corpora(experiment, folder, pins, repeated)
        self._corpora.choose(self.plan().corpora)

    def plan(self) -> Plan:
        """Plan what the experiment asks for, with the inputs that are pinned so far."""
        plan = make_plan(self.experiment, self.catalogue, self.pins, self._finished)
        return migrations.with_stored_rules(plan, self._earlier_groups, self._finished)

    def missing(self, plan: Plan, needed_models: set[str], downloads: bool = True) -> list[str]:
        """List the inputs that are absent. Without `downloads`, skip those that a run fetches."""
        asked, absent = self.plan(), []
        for set_name, source in self._sources(asked, plan).items():
            if (downloads or not source.downloads) and not self._copy_stands_in(set_name, source):
                absent.append(source.why_absent())
        for name in dict.fromkeys(group.model for group in asked.groups):
            location = self._models[name]
            if pretrained.is_folder(location):
                wanted = name in needed_models or not self._origins.came_from(
                    f"model {name}", location
                )
            else:
                wanted = name in needed_models and downloads
            if wanted and not pretrained.find(location, self._revision(name)):
                absent.append(pretrained.why_absent(location))
        absent += map(self._corpora.why_absent, asked.corpora)
        return list(dict.fromkeys(filter(None, absent)))

    def download_sizes(self, plan: Plan) -> dict[str, int]:
        """Return the size in bytes of each file of a labelled set that a run would download."""
        sizes: dict[str, int] = {}
        for name, source in self._sources(self.plan(), plan).items():
            if not self._copy_stands_in(name, source):
                sizes |= download_sizes_of(source)
        return sizes

    def gather_data(self, plan: Plan, warn: Warn, download: bool) -> None:
        """Read, check and pin the sets and corpora. Without `download`, only those at hand.

        `plan` includes what earlier runs have left.
        """
        asked = self.plan()
        sources = self._sources(asked, plan)
        for name in plan.data_names:
            if name not in self._gathered:
                self._gather_texts(name, sources.get(name), warn, download)
        for corpus in asked.corpora:
            self._corpora.gather(corpus, download)
        self._check_alignment(plan)
        self._check_splits(self.plan(), warn)
        self._check_kinds(asked, warn)
        self._check_adapt_sets(asked, warn)
        self._warn_of_overlaps(plan, warn)

    def gather_models(self, needed: set[str], warn: Warn, download: bool) -> None:
        asked = self.plan()
        for name in dict.fromkeys(group.model for group in asked.groups):
            if name in needed and download:
                self._gather_prompt(name, warn)
            self._gather_model(name, asked, name in needed, download)

    def has_model(self, name: str) -> bool:
        """Return whether this machine has a pinned model, even one that this run does not name."""
        if name in self._models:
            return bool(pretrained.find(self._models[name], self._revision(name)))
        pinned = self.pins.models[name]
        found = pretrained.find(pinned.location, pinned.revision)
        if not found or not pretrained.is_folder(pinned.location):
            return bool(found)
        return self._inspect(pinned.location, pinned.revision).revision == pinned.revision

    def at_hand(self, name: str) -> LabelledTexts | None:
        """Return a set if it has been read or the folder has a copy, and None otherwise."""
        return self._read(name) if self._has(name) or self.folder.has_texts(name) else None

    def save(self) -> None:
        for name in self._unsaved:
            if name in self.changed_texts:
                replace_texts(self.folder, name, self._sets[name])
            else:
                write_json(self.folder.texts_file(name), self._sets[name])
        self._corpora.save()
        migrations.complete_pins(self.pins, None)
        self.folder.save_pins(self.pins)
        self._unsaved.clear()
        self.changed_texts.clear()

    def _check_data_dir(self) -> None:
        if not (data_dir := self.experiment.data_dir):
            return
        if not data_dir.is_dir() and not self._origins.came_from(origins.DATA_DIR, str(data_dir)):
            raise XhateError(f"data_dir: {data_dir} is no folder.")
        self._origins.note(origins.DATA_DIR, str(data_dir))

    # Labelled sets.

    def _sources(self, asked: Plan, plan: Plan) -> dict[SetName, Source]:
        """Return the sources of the sets that this run names. Other sets are read from copies."""
        if self._repeated:
            return {}
        sources = self.catalogue.sources
        named = sources.keys() & asked.data_names
        named |= {name for name, source in sources.items() if origins.is_users(source)}
        return {name: sources[name] for name in plan.data_names if name in named}

    def _origin_of_set(self, name: SetName, source: Source) -> Origin:
        origin = origins.origin_of_set(source, self.experiment.data_dir, self.folder.path)
        return replace(origin, sample=self._sample_size(name))

    def _sample_size(self, name: SetName) -> int | None:
        """Only a test set is sampled, and not one that is also learnt from."""
        experiment, catalogue = self.experiment, self.catalogue
        if name.part != "test" or any(adapt.name == name for adapt in catalogue.adapt_sets):
            return None
        # A user's translation of a built-in set must keep the rows of that set.
        if name in catalogue.own.sources and name.domain not in catalogue.shipped_names:
            return experiment.max_test_texts
        return experiment.max_test_texts or experiment.max_builtin_test_texts

    def _copy_stands_in(self, name: SetName, source: Source) -> bool:
        origin = self._origin_of_set(name, source)
        pinned = self.pins.origins.get(f"set {name}", Origin((), ()))
        same = pinned.is_same(origin) if origin.locations else pinned.sample == origin.sample
        return same and self.folder.has_texts(name)

    def _gather_texts(
        self, name: SetName, source: Source | None, warn: Warn, download: bool
    ) -> None:
        if source is None or (source.why_absent() and self._copy_stands_in(name, source)):
            found = self._read(name)
        elif source.why_absent() and not (download and source.downloads):
            return
        else:
            found = self._take(name, source.read(warn), source)
        for note in found.notes:
            warn(note)
        self._gathered.add(name)
        self.pins.data[name] = found.digest
        if name.part in ("test", "adapt"):
            self.pins.texts[name] = digest(found.texts)
            self.pins.rows[name] = len(found.texts)

    def _take(self, name: SetName, found: LabelledTexts, source: Source) -> LabelledTexts:
        if size := self._sample_size(name):
            found = samples.by_position(found, size)
        is_public = name in self.catalogue.public.sources and name.part != "test"
        if name.part == "train" and not (found.has_both_classes or is_public):
            raise XhateError(f"{name}: every text has the label {found.labels[0]}.")
        copy = self.folder.texts(name) if self.folder.has_texts(name) else None
        if copy and migrations.is_copy_of(copy, found):
            if found.as_read:
                self.notices.append(
                    f"This folder's copy of {name} counts a repeated text each time. A new --out "
                    "counts it once, by its majority."
                )
            found = copy
        if copy and is_public and migrations.holds_more_than(copy, found):
            self.notices.append(
                "This folder's copies of public sets hold near duplicates of dev and test texts, "
                "which the report counts as met. A new --out leaves them out."
            )
            found = copy
        what = f"the set {name}"
        if origins.is_users(source):
            what += f" ({location_of(source)})"
        if name.part == "adapt":
            if copy and copy.digest != found.digest:
                self.notices.append(f"There are changes in {what}, so its runs are made anew.")
        elif name.part != "test":
            self._origins.refuse_change(what, self.pins.data.get(name), found.digest)
        elif copy and copy.texts != found.texts:
            self.changed_texts.add(name)
            self.notices.append(
                f"The texts of {what} have changed, so winners predict them anew. Predictions of "
                "the earlier texts, also those from `xhate score`, are set aside."
            )
        elif copy and copy.labels != found.labels:
            self.notices.append(f"The labels of {what} have changed, so it is scored anew.")
        elif not copy and self.pins.data.get(name, found.digest) != found.digest:
            self.changed_texts.add(name)
        if found != copy:
            self._unsaved.append(name)
        self._sets[name] = found
        self.pins.origins[f"set {name}"] = self._origin_of_set(name, source)
        return found

    def _has(self, name: str) -> bool:
        return name in self._gathered

    def _read(self, *names: str) -> LabelledTexts:
        """Return the named sets joined, as `ResultsFolder.texts` will after `save`."""
        for name in names:
            if name not in self._sets:
                self._sets[name] = self.folder.texts(name)
        return LabelledTexts.joined([self._sets[name] for name in names])

    def _check_alignment(self, plan: Plan) -> None:
        groups = (*self._earlier_groups, *plan.groups)
        for test in {test.name: test for group in groups for test in group.tests}.values():
            names = (test.name, test.original_set.name) if test.original_set else ()
            at_hand = all(self._has(name) or self.folder.has_texts(name) for name in names)
            if any(map(self._has, names)) and at_hand:
                check_translation(test.name, *map(self._read, names))

    def _check_splits(self, plan: Plan, warn: Warn) -> None:
        for step in {(step.train, step.fold): step for step in plan.candidates}.values():
            parts = (part.name for part in step.train_data + step.dev_data)
            if not is_split(step) or not all(map(self._has, parts)):
                continue
            if problem := why_dev_cannot_choose(step, self._read):
                if step.split == NEWEST_SPLIT:
                    raise XhateError(problem)
                warn(f"{problem} This folder keeps its first split; a new one takes a better.")

    def _check_kinds(self, plan: Plan, warn: Warn) -> None:
        for group in {group.train.name: group for group in plan.groups}.values():
            parts, own = group.train.train_parts, self.catalogue.own.sources
            if all(map(self._has, parts + group.train.dev_parts)):
                named = (x for x in (*parts, *group.predicted) if x in own and self._has(x))
                check_kinds(group, [*named], self._read, warn)

    def _check_adapt_sets(self, plan: Plan, warn: Warn) -> None:
        grids = [(group, grid) for group in plan.groups for grid in group.few_shot]
        for adapt in dict.fromkeys(grid.adapt for _, grid in grids):
            if self._has(adapt.name):
                check_adapt_set(adapt, self._read(adapt.name), self.experiment.shots, warn)
        pairs = ((grid.adapt, test) for group, grid in grids for test in answered_with(group, grid))
        for adapt, test in dict.fromkeys(pairs):
            if self._has(adapt.name) and self._has(test):
                sets = self._digested.scored(test), self._digested.learnt(adapt.name)
                check_adapt_overlap(adapt, *sets, warn)

    def _warn_of_overlaps(self, plan: Plan, warn: Warn) -> None:
        pairs = (
            (self._digested.scored(test.name), self._digested.learnt(part))
            for group in plan.groups
            for part in group.train.train_parts + group.train.dev_parts
            for test in group.tests
            if self._has(part) and self._has(test.name)
        )
        for line in overlap_notes(pairs):
            warn(line)

    # Models.

    def _gather_model(self, name: str, plan: Plan, needed: bool, download: bool) -> None:
        location, revision = self._models[name], self._revision(name)
        is_folder = pretrained.is_folder(location)
        is_here = pretrained.find(location, revision)
        if (needed and download) or (is_here and (needed or is_folder)):
            found = self._inspect(location, revision)
            self._origins.refuse_change(f"the model {location}", revision, found.revision)
            self.pins.models[name] = found
            self._origins.note(f"model {name}", location)
        if name in self.pins.models:
            adapted = any(run.model.name == name for run in plan.mlm_runs)
            check_model_fits(name, self.pins.models[name], self.experiment, adapted)

    def _gather_prompt(self, name: str, warn: Warn) -> None:
        location = self._models[name]
        cached = pretrained.find(location, self._revision(name))
        if not cached or not self.experiment.make_recipe().settings.uses_models_prompt:
            return
        if cause := pretrained.fetch_prompt(location, cached):
            warn(
                f"the cached {location} does not say whether it has a prompt, and the hub cannot "
                f"be asked: {cause} If it has one, pass it as --prompt, and otherwise --prompt ''."
            )

    def _inspect(self, location: str, revision: str | None) -> pretrained.Pretrained:
        allow_pickle = self.experiment.allow_pickle
        folder = pretrained.fetch(location, revision, allow_pickle)
        return pretrained.inspect(location, folder, allow_pickle)

    def _revision(self, name: str) -> str | None:
        return self.pins.models[name].revision if name in self.pins.models else None
