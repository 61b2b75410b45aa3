"""The open jobs, and which of them starts next."""

import heapq
import itertools
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from xhate_ray.planning.stored_step import StoredStep
from xhate_ray.pretrained import Pretrained
from xhate_ray.steps import GpuPath, Step


@dataclass(frozen=True)
class Job:
    step: StoredStep
    action: Literal["train", "predict", "retrain"] = "train"
    tests: tuple[str, ...] = ()


class JobQueue:
    def __init__(self) -> None:
        self.open: dict[str, Job] = {}
        """This maps step keys to every job that has not succeeded: waiting, running or failed."""
        self._ready: list[tuple[int, int, int, Job]] = []
        self._blocked: dict[str, list[Job]] = defaultdict(list)
        self._arrival = itertools.count()

    def add(self, job: Job, after: Step | None = None, rank: int = 0) -> None:
        """Queue a job. At equal priority the lowest `rank` starts first, and then the oldest."""
        self.open[job.step.key] = job
        if after:
            self._blocked[after.key].append(job)
        else:
            heapq.heappush(self._ready, (job.step.priority, rank, next(self._arrival), job))

    def hold(self, job: Job) -> None:
        """Count a job as open, but do not let it start until it is added."""
        self.open[job.step.key] = job

    def remove(self, step: Step) -> list[Job]:
        """Close a step's job, and return the jobs that waited for it, to be added again."""
        self.open.pop(step.key, None)
        return self._blocked.pop(step.key, [])

    def peek(self) -> Job | None:
        """Return the next job that can start now, without taking it."""
        while self._ready and self._ready[0][-1].step.key not in self.open:
            heapq.heappop(self._ready)  # It has been removed.
        return self._ready[0][-1] if self._ready else None

    def take(self) -> Job:
        self.peek()
        return heapq.heappop(self._ready)[-1]

    def put_back(self, job: Job) -> None:
        """Put an interrupted job at the front, since it may have a checkpoint on the disk."""
        heapq.heappush(self._ready, (job.step.priority, 0, -next(self._arrival), job))

    def waiting_for(self, step: Step) -> list[Job]:
        """Return the jobs that wait for an unfinished step, directly or indirectly."""
        children = self._blocked.get(step.key, [])
        return children + [job for child in children for job in self.waiting_for(child.step)]


@dataclass(frozen=True)
class Slot:
    """The resources that one trial gets."""

    gpu: bool
    cpus: int
    trials_per_gpu: int = 1


@dataclass(frozen=True)
class Order:
    """What the driver sends to a worker."""

    job: Job
    out: Path
    slot: Slot
    models: dict[str, Pretrained]
    keep_weights: str
    checkpoint_minutes: float
    gpu_path: GpuPath = "standard"
    accumulation_steps: int = 1
