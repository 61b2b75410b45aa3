"""What a results folder looks like in MLflow. Writing the same state twice changes nothing.

A run is found again by its `xhate.key` tag, and its `xhate.state` tag says what it holds already.
"""

import dataclasses
import hashlib
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from xhate_ray import tracking
from xhate_ray.planning import selection
from xhate_ray.planning.plans import Group, Plan
from xhate_ray.report.writing import report_without_texts
from xhate_ray.scoring.metrics import defined_scores
from xhate_ray.steps import Step, digest, slug
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.records import Evaluation, Failure, Record
from xhate_ray.tracking.privacy import KEY, STATE, SUMMARY, WITHOUT_TEXTS, failure_tag

_LOGGED_TO = "xhate.logged_to"
_PARENT = "mlflow.parentRunId"
_LONGEST_NOTE = 4900


@dataclass
class Attempt:
    step: Step
    host: str
    curve: list[Evaluation] = field(default_factory=list)
    started: float = field(default_factory=time.time)


@dataclass
class _Run:
    id: str
    status: str
    start_time: int
    tags: dict[str, str]
    unsent_parameters: dict[str, str] = field(default_factory=dict)


class RunWriter:
    def __init__(self, folder: ResultsFolder) -> None:
        self._folder, self._plan = folder, Plan(())
        self._client = tracking.client(folder)
        self._experiment = self._open_experiment()
        self._runs = self._existing_runs()
        self._group_of: dict[str, Group] = {}
        self._dev: dict[str, float] = {}
        self._versions = folder.pins().data
        self._labels = cache(lambda name: folder.texts(name).labels)

    def follow(self, plan: Plan) -> None:
        if plan is not self._plan:
            self._plan = plan
            self._group_of = {step.key: group for group in plan.groups for step in group.finetunes}

    def write_step(
        self, step: Step, finished: bool, attempt: Attempt | None, failure: Failure | None
    ) -> None:
        if finished:
            self._write_finished(self._folder.record(step))
        elif attempt:
            run = self._run_of(step, attempt.started)
            tags = {"host": attempt.host, "error": "", "stop_reason": ""}
            if run.status != "RUNNING":
                tags["attempts"] = str(int(run.tags.get("attempts", 1)) + 1)
            self._update(run, "RUNNING", tags, curve=list(attempt.curve))
        elif (record := self._pruned(step)) and record.training:
            tags = {"host": record.host, "error": "", "stop_reason": record.training.stop_reason}
            self._update(self._run_of(step, record.started), "KILLED", tags, record.training.curve)
        elif failure := failure or self._folder.failure(step):
            tags = {"host": failure.host, "error": failure_tag(failure.cause)}
            self._update(self._run_of(step, time.time()), "FAILED", tags)
        elif step.key in self._runs:
            self._update(self._runs[step.key], "KILLED")

    def write_groups(self, changed: Iterable[Step], last: bool) -> None:
        touched = {id(g): g for step in changed if (g := self._group_of.get(step.key))}
        for group in self._plan.groups if last else touched.values():
            if any(step.key in self._runs for step in group.finetunes):
                self._write_group(group, last)

    def write_summary(self) -> None:
        if not self._folder.report.is_dir():
            return
        files = report_without_texts(self._folder)
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        state = f"{WITHOUT_TEXTS}-{digest(digests)}"
        run = self._run(SUMMARY, SUMMARY, time.time(), {"kind": SUMMARY, STATE: WITHOUT_TEXTS})
        if run.tags.get(STATE) == state:
            return
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                Path(scratch, name).parent.mkdir(exist_ok=True)
                Path(scratch, name).write_bytes(content)
            tracking.artifacts_of(self._client, run.id).log_artifacts(scratch)
        page = files["report.md"].decode()
        if len(page) > _LONGEST_NOTE:  # Whole tables only.
            page = page[:_LONGEST_NOTE].rpartition("\n## ")[0] + "\nThe rest is in Artifacts."
        self._update(run, "FINISHED", {STATE: state, "mlflow.note.content": page})

    def end_strays(self) -> None:
        """Runs that a killed driver left RUNNING, and that the plan no longer has."""
        for run in self._runs.values():
            if run.status == "RUNNING":
                self._update(run, "KILLED")

    def _pruned(self, step: Step) -> Record | None:
        group = self._group_of.get(step.key)
        if group and self._folder.pruned_file(step).exists():
            return next((r for r in self._folder.pruned(group).values() if r.step == step), None)
        return None

    def _write_finished(self, record: Record) -> None:
        step, training = record.step, record.training
        if step.select_by:
            self._dev[step.key] = record.dev_score
        run = self._run_of(step, record.started)
        tests = sorted(self._folder.predicted(step))
        state = digest([record.started, {name: self._versions.get(name) for name in tests}])
        if run.tags.get(STATE) == state and run.status == "FINISHED":
            return
        tags = {STATE: state, "host": record.host, "hardware": record.hardware, "error": ""}
        results = {"seconds": record.seconds}
        if record.corpus:
            counts = dataclasses.asdict(record.corpus).items()
            results |= {f"corpus/{name}": n for name, n in counts if isinstance(n, int | float)}
        if training:
            tags |= {"stop_reason": training.stop_reason, "precision": training.precision}
            results |= {f"kept/{name}": value for name, value in _curve_values(training.best)}
            results |= {"kept/update": training.best["update"], "updates": training.updates}
        for name in tests:
            domain, language, _ = name.rsplit(".", 2)
            found = defined_scores(self._labels(name), self._folder.probabilities(step, name))
            results |= {f"test/{slug(language)}/{slug(domain)}/{m}": found[m] for m in found}
        curve, ended = training.curve if training else [], record.started + record.seconds
        self._update(run, "FINISHED", tags, curve, results, ended)

    def _write_group(self, group: Group, last: bool) -> None:
        best = selection.winner(group, self._dev)
        runs = {step: self._runs.get(step.key) for step in group.finetunes}
        pruned = self._folder.pruned(group)
        statuses = {run.status if run else "" for s, run in runs.items() if s.point not in pruned}
        if statuses == {"FINISHED"}:
            status = "FINISHED"
        elif not last:
            status = "RUNNING"
        else:
            status = "FAILED" if "FAILED" in statuses else "KILLED"
        parent = self._parent_run(group, time.time())
        winners = {run.id for step, run in runs.items() if run and step in best}
        for run in self._runs.values():  # Also those of points that the plan no longer has.
            if run.id in winners or (run.tags.get(_PARENT) == parent.id and run.tags.get("winner")):
                self._update(run, run.status, {"winner": "true" if run.id in winners else ""})
        tags = {"best_point": best[0].point if best else "", "search": group.search.name}
        self._update(parent, status, tags)

    def _run_of(self, step: Step, started: float) -> _Run:
        if step.key not in self._runs:
            tags = {"kind": step.kind, "folder": step.folder_name}
            if group := self._group_of.get(step.key):
                tags[_PARENT] = self._parent_run(group, started).id
            self._run(step.key, step.label, started, tags)
        run = self._runs[step.key]
        if "host" not in run.tags:  # They travel with its first batch.
            run.unsent_parameters = {name: str(v) for name, v in step.parameters().items()}
        return run

    def _parent_run(self, group: Group, started: float) -> _Run:
        return self._run(digest(group.trained_as), group.label, started, {"kind": "group"})

    def _run(self, key: str, name: str, started: float, tags: dict[str, str]) -> _Run:
        if key not in self._runs:
            tags = tags | {KEY: key}
            info = self._client.create_run(self._experiment, int(1000 * started), tags, name).info
            self._runs[key] = _Run(info.run_id, info.status, info.start_time, tags)
        return self._runs[key]

    def _update(
        self,
        run: _Run,
        status: str,
        tags: dict[str, str] | None = None,
        curve: list[Evaluation] | None = None,
        results: dict[str, float] | None = None,
        ended: float | None = None,
    ) -> None:
        """Send what is new. An empty tag is removed."""
        from mlflow.entities import Metric, Param, RunTag

        tags = {k: v for k, v in (tags or {}).items() if v != run.tags.get(k, "")}
        now = int(1000 * time.time())
        metrics = [Metric(name, value, now, 0) for name, value in (results or {}).items()]
        # A resumed trial repeats the evaluations since its checkpoint; the curve has each once.
        for point in curve or []:
            if (update := int(point["update"])) > int(run.tags.get(_LOGGED_TO, -1)):
                at = run.start_time + int(1000 * point["seconds"])
                metrics += [Metric(name, value, at, update) for name, value in _curve_values(point)]
                tags[_LOGGED_TO] = str(update)
        new_tags = [RunTag(name, value) for name, value in tags.items() if value]
        if metrics or new_tags:
            params = [Param(name, value) for name, value in run.unsent_parameters.items()]
            self._client.log_batch(run.id, metrics, params, new_tags)
            run.unsent_parameters = {}
        for name in (name for name, value in tags.items() if not value):
            self._client.delete_tag(run.id, name)
        run.tags |= tags
        if status == "RUNNING" and run.status != "RUNNING":
            self._client.update_run(run.id, status)
        elif status != run.status:
            self._client.set_terminated(run.id, status, int(1000 * ended) if ended else now)
        run.status = status

    def _open_experiment(self) -> str:
        name = tracking.experiment_name(self._folder)
        if found := self._client.get_experiment_by_name(name):
            if found.lifecycle_stage != "active":
                self._client.restore_experiment(found.experiment_id)
            return str(found.experiment_id)
        location = None if tracking.users_uri() else tracking.artifacts(self._folder).as_uri()
        # Without this tag the UI opens on its page for traces, which is empty.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return str(self._client.create_experiment(name, location, kind))

    def _existing_runs(self) -> dict[str, _Run]:
        runs = {}
        for run in tracking.runs_in(self._client, self._experiment):
            if key := run.data.tags.get(KEY):
                info = run.info
                runs[key] = _Run(info.run_id, info.status, info.start_time, run.data.tags)
        return runs


def _curve_values(point: Evaluation) -> list[tuple[str, float]]:
    return [(name, value) for name, value in point.items() if "/" in name]
