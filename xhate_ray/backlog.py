"""What a plan still needs of its results folder, and in which order.

Every step is trained once. When a group's grid is finished, its winner may need more: a test set
that came later, or weights that were dropped while it was losing. Only winners get either.
"""

import heapq
import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from xhate_ray import selection
from xhate_ray.planning import Group, Plan
from xhate_ray.steps import Finetune, Step
from xhate_ray.store.folder import ResultsFolder

# The longest chains first, so that the sweep does not end on one MLM run and its children.
_PRIORITY = {"corpus": 0, "mlm": 1, "finetune": 2}


@dataclass(frozen=True)
class Job:
    step: Step
    action: Literal["train", "predict", "retrain"] = "train"
    tests: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cost:
    seconds: float
    tokens: int


class Backlog:
    def __init__(self, plan: Plan, folder: ResultsFolder, keep_weights: str) -> None:
        self.plan, self.folder = plan, folder
        self.open: dict[str, Job] = {}
        """By step key: every job that has not succeeded, be it waiting, running or failed."""
        self.costs: dict[str, Cost] = {}
        """By step key: every finished step."""
        self.dev: dict[str, float] = {}
        self._winners_need_weights = keep_weights != "none"
        self._spared: set[str] = set()
        self._retrained: set[str] = set()
        self._ready: list[tuple[int, int, Job]] = []
        self._arrival = itertools.count()
        self._children: dict[str, list[Job]] = defaultdict(list)
        self._group_of = {step.key: group for group in plan.groups for step in group.finetunes}
        for step in folder.finished(plan.steps):
            self._note_finished(step)
        for step in plan.steps:
            if step.key not in self.costs:
                group = self._group_of.get(step.key)
                self._add(Job(step, tests=group.predicted if group else ()))
        for group in plan.groups:
            self._complete_winner(group)

    def peek(self) -> Job | None:
        """The next job that can start now."""
        return self._ready[0][-1] if self._ready else None

    def take(self) -> Job:
        return heapq.heappop(self._ready)[-1]

    def put_back(self, job: Job) -> None:
        """It was interrupted. It goes first, since it may have a checkpoint on the disk."""
        heapq.heappush(self._ready, (_PRIORITY[job.step.kind], -next(self._arrival), job))

    def finish(self, job: Job) -> None:
        key = job.step.key
        self._note_finished(job.step)
        del self.open[key]
        self.folder.failure_file(job.step).unlink(missing_ok=True)
        for child in self._children.pop(key, []):
            self._make_ready(child)
        if job.action == "retrain":
            self._retrained.add(key)
        if group := self._group_of.get(key):
            self._complete_winner(group)
            self.drop_beaten_weights(group)

    def waiting_for(self, step: Step) -> list[Job]:
        """The jobs that descend from an unfinished step."""
        children = self._children.get(step.key, [])
        return children + [job for child in children for job in self.waiting_for(child.step)]

    def drop_beaten_weights(self, group: Group) -> None:
        # On a GPU a retrained step may score otherwise, and the crown may move and come back.
        unsettled = any(step.key in self.open for step in group.finetunes)
        for step in selection.beaten(group, self.dev):
            in_use = step.key in self.open or (unsettled and step.key in self._retrained)
            if not in_use and step.key not in self._spared:
                self.folder.weights(step).unlink(missing_ok=True)

    def _complete_winner(self, group: Group) -> None:
        if any(step.key in self.open for step in group.finetunes):
            return
        for step in selection.winner(group, self.dev):
            predicted = self.folder.predicted(step)
            missing = tuple(name for name in group.predicted if name not in predicted)
            if self.folder.weights(step).exists():
                if missing:
                    self._add(Job(step, "predict", missing))
            elif missing or self._winners_need_weights:
                self._add(Job(step, "retrain", (*sorted(predicted), *missing)))

    def _add(self, job: Job) -> None:
        self.open[job.step.key] = job
        parent = job.step.parent
        if parent and parent.key not in self.costs:
            self._children[parent.key].append(job)
        else:
            self._make_ready(job)

    def _make_ready(self, job: Job) -> None:
        heapq.heappush(self._ready, (_PRIORITY[job.step.kind], next(self._arrival), job))

    def _note_finished(self, step: Step) -> None:
        record = self.folder.record(step)
        training = record.training
        self.costs[step.key] = Cost(record.seconds, training.tokens if training else 0)
        if isinstance(step, Finetune):
            self.dev[step.key] = record.dev_score
        if training and training.keep_weights:
            self._spared.add(step.key)
