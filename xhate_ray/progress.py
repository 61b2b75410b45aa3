"""How far a sweep has come, and how long the rest may take."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean

from xhate_ray.backlog import Backlog
from xhate_ray.steps import Corpus, Finetune, Step
from xhate_ray.store import lock
from xhate_ray.store.folder import ResultsFolder, read_json, write_json
from xhate_ray.store.records import Failure, Point
from xhate_ray.store.shared_disk import exists

_SET_ASIDE = "set-aside.json"


@dataclass
class Running:
    label: str
    host: str = ""
    latest: Point = field(default_factory=dict)
    """What it reported last."""
    doing: str = ""
    """For work that has no evaluations."""

    @property
    def projected_seconds(self) -> float | None:
        """Its whole time, unless a better dev score extends it."""
        latest = self.latest
        return (
            latest["seconds"] * latest["horizon"] / latest["update"]
            if latest.get("update")
            else None
        )


@dataclass(frozen=True)
class Failed:
    label: str
    cause: str
    host: str
    blocks: int
    """How many steps cannot start without it."""


@dataclass(frozen=True)
class Status:
    total: int
    done: int
    running: tuple[Running, ...]
    failed: tuple[Failed, ...]
    seconds_left: float | None
    seconds_spent: float
    """Summed over the finished steps."""
    tokens: int
    pruned: int = 0
    """Of the steps that are done."""
    set_aside: tuple[str, ...] = ()
    """Each node or GPU that was given no more trials, with the cause."""

    @property
    def blocked(self) -> int:
        return sum(failed.blocks for failed in self.failed)

    @property
    def waiting(self) -> int:
        return self.total - self.done - len(self.running) - len(self.failed) - self.blocked

    @property
    def complete(self) -> bool:
        return self.done == self.total


def status_of(
    backlog: Backlog, running: Mapping[str, Running], failures: Mapping[str, Failure], slots: int
) -> Status:
    """`running` and `failures` are by step key."""
    failed, stuck = [], set(failures)
    for key, failure in failures.items():
        step = backlog.open[key].step
        blocked = backlog.waiting_for(step)
        stuck |= {job.step.key for job in blocked}
        failed.append(Failed(step.label, failure.cause, failure.host, len(blocked)))
    steps = backlog.plan.steps
    return Status(
        total=len(steps),
        done=len(steps) - len(backlog.open),
        running=tuple(running.values()),
        failed=tuple(failed),
        seconds_left=_seconds_left(backlog, running, stuck, slots),
        seconds_spent=sum(cost.seconds for cost in backlog.costs.values()),
        tokens=sum(cost.tokens for cost in backlog.costs.values()),
        pruned=len(backlog.pruned),
    )


def publish(folder: ResultsFolder, status: Status) -> None:
    """For `xhate status` in another process."""
    write_json(folder.work / "status.json", status)


def published(folder: ResultsFolder) -> Status | None:
    """What the folder's driver last said, if one is running."""
    try:
        return read_json(folder.work / "status.json", Status) if lock.holder(folder.lock) else None
    except FileNotFoundError:
        return None


def withdraw(folder: ResultsFolder) -> None:
    (folder.work / "status.json").unlink(missing_ok=True)


def record_set_aside(folder: ResultsFolder, lines: tuple[str, ...]) -> None:
    """Unlike the status, this outlasts the sweep: someone has to mend the card."""
    write_json(folder.work / _SET_ASIDE, lines)


def read_status(folder: ResultsFolder) -> Status:
    if live := published(folder):
        return live
    sweep = folder.sweep()
    backlog = Backlog(sweep.plan, folder, sweep.experiment["keep_weights"])
    failures = {key: folder.failure(job.step) for key, job in backlog.open.items()}
    ready = {job.step.key for job in backlog.open.values() if _can_start(backlog, job.step)}
    failed = {key: failure for key, failure in failures.items() if failure and key in ready}
    status = status_of(backlog, {}, failed, slots=0)
    if exists(folder.work / _SET_ASIDE):
        return replace(status, set_aside=read_json(folder.work / _SET_ASIDE, tuple[str, ...]))
    return status


def _can_start(backlog: Backlog, step: Step) -> bool:
    return step.parent is None or step.parent.key in backlog.costs


def _seconds_left(
    backlog: Backlog, running: Mapping[str, Running], stuck: set[str], slots: int
) -> float | None:
    """Each open step is taken to cost what its nearest relatives cost."""
    seen: dict[tuple[str, ...], list[float]] = defaultdict(list)
    own: dict[str, float] = {}
    for step in backlog.plan.steps:
        if step.key in running and (projected := running[step.key].projected_seconds):
            own[step.key] = projected
        cost = backlog.costs.get(step.key)
        if seconds := own.get(step.key) or (cost and cost.seconds):
            for family in _families(step):
                seen[family].append(seconds)
    # Predicting takes a small and unknown share of what the same step's training did.
    jobs = {k: job for k, job in backlog.open.items() if k not in stuck and job.action != "predict"}
    if () not in seen or not slots or (backlog.open and not jobs):
        return None
    typical = {family: fmean(seconds) for family, seconds in seen.items()}
    left = [0.0]
    for key, job in jobs.items():
        relatives = (typical[family] for family in _families(job.step) if family in typical)
        whole = own.get(key) or next(relatives, 0.0)
        spent = running[key].latest.get("seconds", 0) if key in running else 0
        left.append(max(0.0, whole - spent))
    return max(sum(left) / slots, *left)


def _families(step: Step) -> list[tuple[str, ...]]:
    """From the closest to the widest, which is all training. A corpus says nothing of that."""
    if isinstance(step, Corpus):
        return [(step.kind,)]
    if isinstance(step, Finetune):
        return [(step.kind, step.train, step.model.name), (step.kind, step.train), (step.kind,), ()]
    return [(step.kind,), ()]
