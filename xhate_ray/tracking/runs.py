"""Write a results folder's steps as MLflow runs. Writing the same state twice changes nothing.

A run's `xhate.state` tag says what it holds already.
"""

import dataclasses
import hashlib
import tempfile
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TypeVar

from xhate_ray import tracking
from xhate_ray.planning import selection
from xhate_ray.planning.plans import Group, Plan
from xhate_ray.report import own_files
from xhate_ray.report.scores.results import Results
from xhate_ray.report.writing import report_without_texts
from xhate_ray.scoring.metrics import THRESHOLD, defined_scores
from xhate_ray.steps import Step, digest, slug
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.set_names import SetName
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.records import Failure, Record
from xhate_ray.tracking.group_facts import DEV_SCORE, busy_seconds, group_facts, metric_name
from xhate_ray.tracking.run_store import (
    NAME,
    NOTE,
    PARENT,
    STATE,
    SUMMARY,
    WITHOUT_TEXTS,
    Run,
    RunStore,
    curve_values,
    failure_tag,
)
from xhate_ray.work.facts import Evaluation, Training

_LONGEST_NOTE = 4900


@dataclass
class Attempt:
    step: Step
    host: str
    curve: list[Evaluation] = field(default_factory=list)
    started: float = field(default_factory=time.time)


class RunWriter:
    def __init__(self, folder: ResultsFolder) -> None:
        self._folder, self._plan, self._store = folder, Plan(()), RunStore(folder)
        self._group_of: dict[str, Group] = {}
        self._names: dict[str, str] = {}
        self._group_names: dict[tuple[str, ...], str] = {}
        self._dev: dict[str, float] = {}
        self._versions = folder.pins().data
        self._labels = cache(lambda name: folder.texts(name).labels)

    def follow(self, plan: Plan) -> None:
        if plan is self._plan:
            return
        self._plan = plan
        self._group_of = {step.key: group for group in plan.groups for step in group.candidates}
        groups = {g.trained_as: ("", g.candidates[0].group_parts) for g in plan.groups}
        steps = {step.key: (self._family(step), _name_parts(step)) for step in plan.steps}
        self._group_names, self._names = telling_names(groups), telling_names(steps)

    def write_step(
        self, step: Step, finished: bool, attempt: Attempt | None, failure: Failure | None
    ) -> None:
        store = self._store
        if finished:
            self._write_finished(self._folder.record(step))
        elif attempt:
            run = self._run_of(step, attempt.started)
            tags = {"host": attempt.host, "error": "", "stop_reason": ""}
            if run.status != "RUNNING":
                tags["attempts"] = str(int(run.tags.get("attempts", 1)) + 1)
            store.update(run, "RUNNING", tags, list(attempt.curve), parameters=_parameters(step))
        elif (record := self._pruned(step)) and record.training:
            tags = {"host": record.host, "error": "", "stop_reason": record.training.stop_reason}
            run, curve = self._run_of(step, record.started), record.training.curve
            ended = record.started + record.seconds
            store.update(run, "KILLED", tags, curve, ended=ended, parameters=_parameters(step))
        elif failure := failure or self._folder.failure(step):
            tags = {"host": failure.host, "error": failure_tag(failure.cause)}
            run = self._run_of(step, time.time())
            store.update(run, "FAILED", tags, parameters=_parameters(step))
        elif step.key in store.runs:
            store.update(store.runs[step.key], "KILLED")

    def write_groups(self, changed: Iterable[Step], last: bool) -> None:
        touched = (self._group_of[step.key] for step in changed if step.key in self._group_of)
        # Recipes that train alike share a run, which shows the latest.
        groups = {group.trained_as: group for group in (self._plan.groups if last else touched)}
        results = Results(self._folder) if last else None
        for group in groups.values():
            if any(step.key in self._store.runs for step in group.candidates):
                self._write_group(group, results)

    def write_summary(self) -> None:
        if not self._folder.report.is_dir():
            return
        files, store = report_without_texts(self._folder), self._store
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        state = f"{WITHOUT_TEXTS}-{digest(digests)}"
        run = store.run(SUMMARY, SUMMARY, time.time(), {"kind": SUMMARY, STATE: WITHOUT_TEXTS})
        if run.tags.get(STATE) == state:
            return
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                Path(scratch, name).parent.mkdir(exist_ok=True)
                Path(scratch, name).write_bytes(content)
            tracking.artifacts_of(store.client, run.id).log_artifacts(scratch)
        store.update(run, "FINISHED", {STATE: state, NOTE: _note(files)})

    def end_strays(self) -> None:
        """Mark as KILLED the runs that a killed driver left RUNNING and the plan no longer has."""
        for run in self._store.runs.values():
            if run.status == "RUNNING":
                self._store.update(run, "KILLED")

    def _pruned(self, step: Step) -> Record | None:
        group = self._group_of.get(step.key)
        if group and self._folder.pruned_file(step).exists():
            return next((r for r in self._folder.pruned(group).values() if r.step == step), None)
        return None

    def _write_finished(self, record: Record) -> None:
        step, training = record.step, record.training
        if step.select_by:
            self._dev[step.key] = record.dev_score
        run, name = self._run_of(step, record.started), self._name(step)
        tests = sorted(self._folder.predicted(step))
        state = digest([record.started, {name: self._versions.get(name) for name in tests}])
        if run.tags.get(STATE) == state and run.status == "FINISHED":
            self._store.update(run, "FINISHED", {NAME: name})
            return
        tags = {STATE: state, NAME: name, "host": record.host, "hardware": record.hardware}
        if record.gpu_path:
            tags["gpu_path"] = record.gpu_path
        results, curve = {"seconds": record.seconds}, list[Evaluation]()
        if record.corpus:
            counts = dataclasses.asdict(record.corpus).items()
            results |= {f"corpus/{name}": n for name, n in counts if isinstance(n, int | float)}
        parameters = _parameters(step)
        if training:
            curve = training.losses
            parameters |= {name: str(value) for name, value in training.resolved.items()}
            tags |= {"stop_reason": training.stop_reason, "precision": training.precision}
            results |= {f"kept/{name}": value for name, value in curve_values(training.best)}
            if _tunes(step):
                results |= _tried(step, training)
            else:
                results |= {"kept/update": training.best["update"], "updates": training.updates}
                curve = sorted(curve + training.curve, key=lambda point: point["update"])
        if step.select_by:
            tags["chosen_by"], results[DEV_SCORE] = step.select_by, record.dev_score
        group = self._group_above(step)
        is_raw = bool(group and not group.decision.is_plain)  # The report then has other scores.
        if tests:
            parameters["threshold"] = str(THRESHOLD)
        for test in tests:
            found = defined_scores(self._labels(test), self._folder.probabilities(step, test))
            for metric, score in found.items():
                results[metric_name(SetName(test), metric, is_raw)] = score
        ended = record.started + record.seconds
        self._store.update(run, "FINISHED", tags | {"error": ""}, curve, results, ended, parameters)

    def _write_group(self, group: Group, results: Results | None) -> None:
        """Write a group's parent run and tag its winners. `results` is None during the sweep."""
        store, best = self._store, selection.winner(group, self._dev)
        runs = {step: store.runs.get(step.key) for step in group.candidates}
        pruned = self._folder.pruned(group)
        statuses = {run.status if run else "" for s, run in runs.items() if s.point not in pruned}
        if statuses == {"FINISHED"}:
            status = "FINISHED"
        elif not results:
            status = "RUNNING"
        else:
            status = "FAILED" if "FAILED" in statuses else "KILLED"
        parent = self._parent_run(group, time.time())
        children = store.children(parent)
        winners = {run.id for step, run in runs.items() if run and step in best}
        for run in children:  # This includes runs of grid points that the plan no longer has.
            store.update(run, run.status, {"winner": "true" if run.id in winners else ""})
        tags = {"best_point": best[0].point if best else "", "search": group.search.name}
        tags[NAME] = self._group_names[group.trained_as]
        parameters, scores = dict[str, str](), dict[str, float]()
        if results and best:
            parameters, scores, more_tags = group_facts(results, group)
            if parent.parameters and parent.parameters != parameters:
                parent = store.renew(digest(group.trained_as))
            tags |= more_tags | {STATE: digest([scores, parent.id])}
        is_new = tags.get(STATE) != parent.tags.get(STATE)
        ended = parent.start_time / 1000 + busy_seconds(children)
        store.update(parent, status, tags, None, scores if is_new else None, ended, parameters)

    def _run_of(self, step: Step, started: float) -> Run:
        if step.key in self._store.runs:
            return self._store.runs[step.key]
        tags = {"kind": step.kind, "folder": step.folder_name}
        if group := self._group_above(step):
            tags[PARENT] = self._parent_run(group, started).id
        return self._store.run(step.key, self._name(step), started, tags)

    def _group_above(self, step: Step) -> Group | None:
        """Return the step's group. A few-shot run is in the group of the winner it starts from."""
        keys = (one.key for one in (step, step.depends_on) if one)
        return next((self._group_of[key] for key in keys if key in self._group_of), None)

    def _family(self, step: Step) -> tuple[str, ...] | str:
        group = self._group_of.get(step.key)
        return group.trained_as if group else step.kind

    def _name(self, step: Step) -> str:
        return self._names.get(step.key) or " ".join(filter(None, _name_parts(step)))

    def _parent_run(self, group: Group, started: float) -> Run:
        name = self._group_names[group.trained_as]
        return self._store.run(digest(group.trained_as), name, started, {"kind": "group"})


def _name_parts(step: Step) -> tuple[str, ...]:
    """Return a step's name in parts. One with no grid point or seed would have its group's name."""
    if isinstance(step, Candidate) and set(step.name_parts) <= {"", *step.group_parts}:
        return step.noun, *step.name_parts
    return step.name_parts


def _tunes(step: Step) -> tuple[str, ...]:
    return step.tunes if isinstance(step, Candidate) else ()


def _tried(step: Step, training: Training) -> dict[str, float]:
    """Return the settings that a step kept, and a dev score for each that it tried.

    These make no curve, because MLflow would show its points as steps of one training.
    """
    assert step.select_by
    found = {f"kept/{name}": training.best[name] for name in _tunes(step)}
    for point in training.curve:
        setting = "/".join(slug(f"{name}_{point[name]:g}") for name in _tunes(step))
        found[f"tried/{setting}/{DEV_SCORE}"] = point[step.select_by]
    return found


def _parameters(step: Step) -> dict[str, str]:
    return {name: str(value) for name, value in step.parameters().items()}


def _note(files: own_files.Files) -> str:
    """Format the summary's first tables as a run's note. MLflow's Markdown tables are cramped."""
    summary = files[own_files.SUMMARY].decode()
    blocks = ["    " + block.replace("\n", "\n    ") for block in summary.strip().split("\n\n")]
    tables = [block for block in blocks if "   " in block.replace("\n    ", "\n").strip()]
    note = "The whole report is in the artifacts summary.txt and report.html."
    if own_files.MATRIX in files:
        note += f" The source-by-target matrix is in {own_files.MATRIX}, and drawn in figures/."
    first, *others = tables or blocks
    note = f"{note}\n\n{first}"
    if len(note) > _LONGEST_NOTE:
        return note[:_LONGEST_NOTE].rpartition("\n")[0] + "\n    ..."
    for block in others:
        if len(note) + len(block) + 2 > _LONGEST_NOTE:
            break
        note += f"\n\n{block}"
    return note


K = TypeVar("K", bound=Hashable)
Parts = tuple[str, ...]


def telling_names(parts_of: Mapping[K, tuple[Hashable, Parts]]) -> dict[K, str]:
    """Name each run from its (family, parts). MLflow cuts names short, so shared parts go last."""
    families = defaultdict(list)
    for family, parts in parts_of.values():
        families[family].append(parts)
    shared = {family: _shared(members) for family, members in families.items()}
    return {
        key: " ".join(sorted(filter(None, parts), key=shared[family].__contains__))
        for key, (family, parts) in parts_of.items()
    }


def _shared(members: Iterable[Parts]) -> set[str]:
    return set.intersection(*map(set, members))
