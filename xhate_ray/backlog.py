"""What a plan still needs of its results folder, and in which order.

Every step is trained once. When a group's grid is finished, its winner may need more: a test set
that came later, or weights that were dropped while it was losing. Only winners get either.

In a pruned search each point's first step is its scout, and its other seeds and folds wait for it.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from xhate_ray import selection
from xhate_ray.plans import Group, Plan
from xhate_ray.search import GridPoint
from xhate_ray.steps import Finetune, Step
from xhate_ray.store.folder import ResultsFolder, write_json
from xhate_ray.store.records import Record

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
    def __init__(
        self, plan: Plan, folder: ResultsFolder, keep_weights: str, changed: Collection[str] = ()
    ) -> None:
        """`changed` names test sets whose stored predictions a run is about to set aside."""
        self.plan, self.folder = plan, folder
        self.open: dict[str, Job] = {}
        """By step key: every job that has not succeeded, be it waiting, running or failed."""
        self.costs: dict[str, Cost] = {}
        """By step key: every finished or pruned step."""
        self.dev: dict[str, float] = {}
        self.curves: dict[str, list[float]] = {}
        """By step key: each scout's dev scores, as far as it has come."""
        self.pruned: set[str] = set()
        """The keys of all the steps of pruned points."""
        self._winners_need_weights = keep_weights != "none"
        self._changed = changed
        self._given_up: set[str] = set()
        self._spared: set[str] = set()
        self._retrained: set[str] = set()
        self._ready: list[tuple[int, int, int, Job]] = []
        self._arrival = itertools.count()
        self._children: dict[str, list[Job]] = defaultdict(list)
        self._group_of: dict[str, Group] = {}
        self._point_of: dict[str, list[Finetune]] = {}
        self._admit([*plan.corpora, *plan.mlm_runs])
        for group in plan.groups:
            self._index(group)
        # High rates show their worth first, and give the others something to be measured against.
        steps = sorted(plan.finetunes, key=lambda step: -step.lr * self.is_scout(step))
        self._admit(steps, plan.groups)

    def group_of(self, step: Step) -> Group | None:
        return self._group_of.get(step.key)

    def is_scout(self, step: Step) -> bool:
        group = self.group_of(step)
        return bool(group and group.search.grace) and self._point_of[step.key][0] == step

    def peek(self) -> Job | None:
        """The next job that can start now."""
        while self._ready and self._ready[0][-1].step.key not in self.open:
            heapq.heappop(self._ready)  # It held the place of a point that has been drawn since.
        return self._ready[0][-1] if self._ready else None

    def take(self) -> Job:
        self.peek()
        return heapq.heappop(self._ready)[-1]

    def put_back(self, job: Job) -> None:
        """It was interrupted. It goes first, since it may have a checkpoint on the disk."""
        heapq.heappush(self._ready, (_PRIORITY[job.step.kind], 0, -next(self._arrival), job))

    def drawn(self, group: Group) -> dict[GridPoint, float | None]:
        """Optuna's points so far, with the score of each that has ended."""
        scores: dict[GridPoint, float | None] = {}
        for point, steps in zip(self.folder.draws(group), group.points, strict=False):
            if steps[0].key in self.pruned:
                scores[point] = max(self.curves[steps[0].key])
            else:
                ended = all(step.key in self.dev for step in steps)
                scores[point] = fmean(self.dev[step.key] for step in steps) if ended else None
        return scores

    def draw(self, group: Group, point: GridPoint) -> Group:
        """Put the study's next point in the place that was held for it."""
        draws = [*self.folder.draws(group), point]
        write_json(self.folder.draws_file(group), draws)
        for step in group.points[len(draws) - 1]:
            del self.open[step.key]
            self._children.pop(step.key, None)
        group = group.with_draws(draws)
        self.plan = self.plan.with_group(group)
        self._index(group)
        self._admit(group.points[len(draws) - 1], [group])
        return group

    def prune(self, record: Record) -> None:
        scout = record.step
        write_json(self.folder.pruned_file(scout), record)
        self.folder.workbench(scout).clear()
        self._note_pruned(record)
        self._children.pop(scout.key, None)
        self._complete_winner(self._group_of[scout.key])

    def finish(self, job: Job) -> None:
        key = job.step.key
        self.folder.catch_up(job.step, job.tests)
        self._note_finished(job.step)
        del self.open[key]
        self.folder.failure_file(job.step).unlink(missing_ok=True)
        for child in self._children.pop(key, []):
            self._add(child)
        if job.action == "retrain":
            self._retrained.add(key)
        if group := self._group_of.get(key):
            self._complete_winner(group)
            self.drop_beaten_weights(group)

    def give_up(self, step: Step) -> None:
        """It has failed. It stays open, and the best of the other points need not wait for it."""
        self._given_up |= {step.key, *(job.step.key for job in self.waiting_for(step))}
        if group := self._group_of.get(step.key):
            self._complete_winner(group)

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
                self.folder.drop_weights(step)

    def _complete_winner(self, group: Group) -> None:
        keys = (step.key for step in group.finetunes)
        if any(key in self.open and key not in self._given_up for key in keys):
            return
        for step in selection.winner(group, self.dev):
            if step.key in self._given_up:
                continue
            predicted = self.folder.predicted(step).difference(self._changed)
            missing = tuple(name for name in group.predicted if name not in predicted)
            if self.folder.has_weights(step):
                if missing:
                    self._add(Job(step, "predict", missing))
            elif missing or self._winners_need_weights:
                self._add(Job(step, "retrain", (*sorted(predicted), *missing)))

    def _index(self, group: Group) -> None:
        self._group_of |= {step.key: group for step in group.finetunes}
        self._point_of |= {step.key: point for point in group.points for step in point}

    def _admit(self, steps: Sequence[Step], groups: Sequence[Group] = ()) -> None:
        """Note what the folder has of these steps, and open a job for the rest."""
        for step in self.folder.finished(steps):
            self._note_finished(step)
        keys = {step.key for step in steps}
        for record in (record for g in groups for record in self.folder.pruned(g).values()):
            if record.step.key in keys:
                self._note_pruned(record)
        for step in steps:
            if step.key not in self.costs and step.key not in self.pruned:
                group = self.group_of(step)
                self._add(Job(step, tests=group.predicted if group else ()))
        for group in groups:
            self._complete_winner(group)

    def _add(self, job: Job) -> None:
        step = job.step
        self.open[step.key] = job
        awaited: Step | None = step.parent
        if step.key in self._point_of and (not awaited or awaited.key in self.costs):
            scout = self._point_of[step.key][0]
            awaited = scout if scout != step and self.is_scout(scout) else None
        if awaited and awaited.key not in self.costs:
            self._children[awaited.key].append(job)
        else:  # Each study's first draw comes before any second, which can then learn from it.
            rank = _PRIORITY[step.kind], getattr(step, "draw", 0), next(self._arrival)
            heapq.heappush(self._ready, (*rank, job))

    def _note_finished(self, step: Step) -> None:
        record = self.folder.record(step)
        self._note_spent(record)
        if isinstance(step, Finetune):
            self.dev[step.key] = record.dev_score
        if record.training and record.training.keep_weights:
            self._spared.add(step.key)

    def _note_pruned(self, record: Record) -> None:
        self._note_spent(record)
        for step in self._point_of[record.step.key]:
            self.pruned.add(step.key)
            self.open.pop(step.key, None)

    def _note_spent(self, record: Record) -> None:
        key, training = record.step.key, record.training
        self.costs[key] = Cost(record.seconds, training.tokens if training else 0)
        if self.is_scout(record.step):
            self.curves[key] = record.dev_curve
