"""Keep MLflow in step with the results folder, from one thread of the driver.

The scheduler only notes which steps have changed. The thread then makes their runs match the
folder, so a slow or dead MLflow delays no trial, and whatever it missed is filled in later.
"""

import threading
from typing import Self

from xhate_ray import tracking
from xhate_ray.data.benchmark import Warn
from xhate_ray.errors import XhateError
from xhate_ray.planning.plans import Group
from xhate_ray.steps import Step
from xhate_ray.steps.few_shot import FewShot
from xhate_ray.store import lock
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.records import Failure
from xhate_ray.tracking.privacy import take_back_texts
from xhate_ray.tracking.runs import Attempt, RunWriter
from xhate_ray.work.facts import Evaluation

_PAUSE_SECONDS, _PAUSE_AFTER_ERROR_SECONDS = 1, 10


class Mirror:
    def __init__(self, folder: ResultsFolder, warn: Warn) -> None:
        self._folder, self._warn = folder, warn
        self._plan = folder.sweep().of_all_runs
        self._writer: RunWriter | None = None
        self._changed: dict[str, Step] = self._every_step()
        self._attempts: dict[str, Attempt] = {}
        self._failures: dict[str, Failure] = {}
        self._guard = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="mirror", daemon=True)
        self.problem: str | None = None
        """The reason why MLflow is behind the folder, or None if it is not."""
        self._has_warned = False

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Write what is left and the report, and leave no run RUNNING."""
        self._closing.set()
        self._thread.join()
        for attempt in list(self._attempts.values()):
            self.ended(attempt.step)
        self._catch_up(last=True)

    def regrouped(self, group: Group) -> None:
        """Take in a group to which Optuna has added a point, which may be trained already."""
        with self._guard:
            known = {step.key for step in self._plan.candidates}
            self._plan = self._plan.with_group(group)
            self._changed |= {step.key: step for step in group.candidates if step.key not in known}

    def started(self, step: Step, host: str) -> None:
        with self._guard:
            self._attempts[step.key] = Attempt(step, host)
            self._changed[step.key] = step

    def evaluated(self, step: Step, point: Evaluation) -> None:
        with self._guard:
            self._attempts[step.key].curve.append(point)
            self._changed[step.key] = step

    def ended(self, step: Step, failure: Failure | None = None) -> None:
        with self._guard:
            self._attempts.pop(step.key, None)
            if failure:  # A full disk may have kept it out of the folder.
                self._failures[step.key] = failure
            self._changed[step.key] = step

    def _every_step(self) -> dict[str, Step]:
        """Return the plan's steps and the folder's few-shot runs, which no plan lists."""
        return {step.key: step for step in (*self._plan.steps, *self._folder.records_of(FewShot))}

    def _follow(self) -> None:
        while not self._closing.is_set():
            self._catch_up()
            self._closing.wait(_PAUSE_AFTER_ERROR_SECONDS if self.problem else _PAUSE_SECONDS)

    def _catch_up(self, last: bool = False) -> None:
        with self._guard:
            changed, self._changed, plan = self._changed, {}, self._plan
        try:
            writer = self._writer = self._writer or RunWriter(self._folder)
            writer.follow(plan)
            finished = {step.key for step in self._folder.finished(changed.values())}
            for key, step in changed.items():
                attempt, failure = self._attempts.get(key), self._failures.get(key)
                writer.write_step(step, key in finished, attempt, failure)
            writer.write_groups(changed.values(), last)
            if last:
                writer.end_strays()
                take_back_texts(self._folder)
                writer.write_summary()
            self.problem = None
        except Exception as error:  # No error of the mirror may stop training.
            self._writer = None  # Read the runs again: a failed call may still have taken effect.
            with self._guard:
                self._changed |= self._every_step()
            self.problem = tracking.explain(error)
            if not self._has_warned:
                self._has_warned = True
                self._warn(f"{self.problem} No result is lost, and MLflow is filled in later.")


def mirror_folder(folder: ResultsFolder, rebuild: bool) -> None:
    def refuse() -> None:
        raise XhateError(f"a sweep is running in {folder.path}, and it writes to MLflow itself.")

    with lock.hold(folder.lock, refuse):
        if rebuild:
            tracking.set_aside(folder)
        with Mirror(folder, warn=lambda _: None) as mirror:
            pass
    if mirror.problem:
        raise XhateError(mirror.problem)
