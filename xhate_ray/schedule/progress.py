"""How far a sweep has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from xhate_ray.files.json_files import read_json, write_json
from xhate_ray.files.shared_disk import exists
from xhate_ray.schedule.backlog import Backlog
from xhate_ray.steps import Step
from xhate_ray.store import lock
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.records import Failure
from xhate_ray.work.facts import Evaluation

_SET_ASIDE = "set-aside.json"


@dataclass
class Running:
    label: str
    host: str = ""
    latest: Evaluation = field(default_factory=dict)
    """This is the step's latest report."""
    doing: str = ""
    """This word is shown until the step reports its speed."""
    unit: str = "update"


@dataclass(frozen=True)
class Failed:
    label: str
    cause: str
    host: str
    blocks: int
    """This many steps cannot start without the failed one."""


@dataclass(frozen=True)
class Status:
    total: int
    done: int
    running: tuple[Running, ...]
    failed: tuple[Failed, ...]
    seconds_left: float | None
    seconds_spent: float
    """This is the total time of the finished steps."""
    tokens: int
    pruned: int = 0
    """This many of the steps that count as done were pruned."""
    set_aside: tuple[str, ...] = ()
    """Each line names a node or GPU that was given no more trials, and says why."""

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
    backlog: Backlog, running: Mapping[str, Running], failures: Mapping[str, Failure]
) -> Status:
    """Return the status, without the time left. `running` and `failures` are keyed by step key."""
    failed = []
    for key, failure in failures.items():
        step = backlog.queue.open[key].step
        blocked = backlog.queue.waiting_for(step)
        failed.append(Failed(step.label, failure.cause, failure.host, len(blocked)))
    steps = backlog.steps
    return Status(
        total=len(steps),
        done=len(steps) - len(backlog.queue.open),
        running=tuple(running.values()),
        failed=tuple(failed),
        seconds_left=None,
        seconds_spent=sum(spent.seconds for spent in backlog.finished.spent.values()),
        tokens=sum(spent.tokens for spent in backlog.finished.spent.values()),
        pruned=len(backlog.finished.pruned),
    )


def publish(folder: ResultsFolder, status: Status) -> None:
    """Write the status to the folder, so that `xhate status` can read it in another process."""
    write_json(folder.work / "status.json", status)


def published(folder: ResultsFolder) -> Status | None:
    """Return the status that the folder's driver last wrote, or None if no driver is running."""
    try:
        return read_json(folder.work / "status.json", Status) if lock.holder(folder.lock) else None
    except FileNotFoundError:
        return None


def withdraw(folder: ResultsFolder) -> None:
    (folder.work / "status.json").unlink(missing_ok=True)


def record_set_aside(folder: ResultsFolder, lines: tuple[str, ...]) -> None:
    """Record the nodes and GPUs that were set aside. The file outlasts the sweep, for repairs."""
    if lines:
        write_json(folder.work / _SET_ASIDE, lines)
    else:
        (folder.work / _SET_ASIDE).unlink(missing_ok=True)


def read_status(folder: ResultsFolder) -> Status:
    if live := published(folder):
        return live
    sweep = folder.sweep()
    backlog = Backlog(sweep.plan, folder, folder.pins(), sweep.experiment["keep_weights"])
    failures = {key: folder.failure(job.step) for key, job in backlog.queue.open.items()}
    ready = {job.step.key for job in backlog.queue.open.values() if _can_start(backlog, job.step)}
    failed = {key: failure for key, failure in failures.items() if failure and key in ready}
    status = status_of(backlog, {}, failed)
    if exists(folder.work / _SET_ASIDE):
        return replace(status, set_aside=read_json(folder.work / _SET_ASIDE, tuple[str, ...]))
    return status


def _can_start(backlog: Backlog, step: Step) -> bool:
    return step.depends_on is None or step.depends_on.key in backlog.finished.spent
