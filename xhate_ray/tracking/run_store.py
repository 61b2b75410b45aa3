"""The runs of one MLflow experiment. Each is found again by a key, and only what is new is sent."""

import re
import time
from dataclasses import dataclass, field

from xhate_ray import tracking
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.work.facts import Evaluation

KEY, STATE = "xhate.key", "xhate.state"

SUMMARY = "summary"

WITHOUT_TEXTS = "no-texts"
"""The state of a summary begins with this if it is known to hold no texts."""

_KIND_OF_FAILURE = re.compile(
    r"[A-Z][A-Za-z]{0,40}Error(?=[:.])|out of memory|the disk is full|its worker died"
    r"|its node ran out of memory"
)


def failure_tag(cause: str) -> str:
    """Name only the kind of a failure, since a library's message may quote a text."""
    kind = _KIND_OF_FAILURE.match(cause)
    return f"{kind[0] if kind else 'failed'}. `xhate status` gives the whole message."


PARENT, NAME, NOTE = "mlflow.parentRunId", "mlflow.runName", "mlflow.note.content"
_LOGGED_TO = "xhate.logged_to"


@dataclass
class Run:
    id: str
    status: str
    start_time: int
    tags: dict[str, str]
    parameters: dict[str, str] = field(default_factory=dict)
    end_time: int | None = None


class RunStore:
    def __init__(self, folder: ResultsFolder) -> None:
        self.client = client = tracking.client(folder)
        self._experiment = tracking.open_experiment(
            client, folder.path, tracking.experiment_name(folder)
        )
        self.runs: dict[str, Run] = {}
        for run in tracking.runs_in(client, self._experiment):
            if key := run.data.tags.get(KEY):
                info, data = run.info, run.data
                self.runs[key] = Run(
                    info.run_id, info.status, info.start_time, data.tags, data.params, info.end_time
                )

    def run(self, key: str, name: str, started: float, tags: dict[str, str]) -> Run:
        if key not in self.runs:
            tags = tags | {KEY: key}
            info = self.client.create_run(self._experiment, int(1000 * started), tags, name).info
            self.runs[key] = Run(info.run_id, info.status, info.start_time, tags | {NAME: name})
        return self.runs[key]

    def renew(self, key: str) -> Run:
        """Replace a run by a new one with its tags and children, as parameters cannot change."""
        old = self.runs.pop(key)
        tags = {name: value for name, value in old.tags.items() if value and name != NAME}
        new = self.run(key, old.tags[NAME], old.start_time / 1000, tags)
        for child in self.children(old):
            self.update(child, child.status, {PARENT: new.id})
        self.client.delete_run(old.id)
        return new

    def children(self, parent: Run) -> list[Run]:
        return [run for run in self.runs.values() if run.tags.get(PARENT) == parent.id]

    def update(
        self,
        run: Run,
        status: str,
        tags: dict[str, str] | None = None,
        curve: list[Evaluation] | None = None,
        results: dict[str, float] | None = None,
        ended: float | None = None,
        parameters: dict[str, str] | None = None,
    ) -> None:
        """Send MLflow whatever has changed in the run. A tag with an empty value is deleted."""
        from mlflow.entities import Metric, Param, RunTag

        tags = {k: v for k, v in (tags or {}).items() if v != run.tags.get(k, "")}
        now = int(1000 * time.time())
        metrics = [Metric(name, value, now, 0) for name, value in (results or {}).items()]
        # A resumed trial repeats the evaluations since its checkpoint; the curve has each once.
        for point in curve or []:
            if (update := int(point["update"])) > int(run.tags.get(_LOGGED_TO, -1)):
                at = run.start_time + int(1000 * point["seconds"])
                metrics += [Metric(name, value, at, update) for name, value in curve_values(point)]
                tags[_LOGGED_TO] = str(update)
        new_tags = [RunTag(name, value) for name, value in tags.items() if value]
        parameters = {k: v for k, v in (parameters or {}).items() if k not in run.parameters}
        params = [Param(*pair) for pair in parameters.items()]
        if metrics or new_tags or params:
            self.client.log_batch(run.id, metrics, params, new_tags)
        for name in (name for name, value in tags.items() if not value):
            self.client.delete_tag(run.id, name)
        run.tags |= tags
        run.parameters |= parameters
        end_time = int(1000 * ended) if ended else None
        if status == "RUNNING" and run.status != "RUNNING":
            self.client.update_run(run.id, status)
        elif status != "RUNNING" and (status != run.status or end_time not in (None, run.end_time)):
            run.end_time = end_time or now
            self.client.set_terminated(run.id, status, run.end_time)
        run.status = status


def curve_values(point: Evaluation) -> list[tuple[str, float]]:
    return [(name, value) for name, value in point.items() if "/" in name]
