"""Run an experiment from start to end: inputs, checks, trials, report."""

import shlex
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from xhate_ray import tracking, worker
from xhate_ray.cluster import connection
from xhate_ray.report.plain import show_report
from xhate_ray.report.writing import write_report
from xhate_ray.schedule import forecasts, progress, throughputs
from xhate_ray.schedule.display import Display, failure_lines, headline
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.schedule.progress import Status
from xhate_ray.schedule.repetition import Repetition
from xhate_ray.schedule.settling import settle_inputs
from xhate_ray.schedule.sizes import Sizes
from xhate_ray.spec.experiment import Experiment
from xhate_ray.store import lock, preferences
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.records import RunRecord
from xhate_ray.tracking.mirror import Mirror
from xhate_ray.worker import Execute

if TYPE_CHECKING:
    from xhate_ray.cluster.fleet import Fleet


def run_sweep(
    experiment: Experiment,
    display: Display,
    local: bool = False,
    execute: Execute = worker.execute,
    repeated: RunRecord | None = None,
) -> Status:
    """Run the steps that the results folder lacks. Benchmarks and tests replace `execute`."""
    preparation = Preparation(experiment, repeated)
    folder = preparation.folder
    _announce(preparation, local, display)
    preparation.require_inputs()
    folder.create()
    with ExitStack() as stack:
        with display.live():
            stack.enter_context(lock.hold(folder.lock, lambda: _follow_other(folder, display)))
        stack.callback(progress.withdraw, folder)
        progress.withdraw(folder)
        folder.recover()
        display.log = folder.log
        # The lock's last holder may have changed the folder.
        preparation = Preparation(experiment, repeated)
        settle_inputs(preparation, display, _may_have_gpus(local))
        with Mirror(folder, display.warn) as mirror:
            status = progress.status_of(preparation.backlog, {}, {})
            if not status.complete:
                status = _train(preparation, mirror, display, local, execute)
            show_report(write_report(folder), display.console)
        _conclude(folder, status, mirror, display)
    return status


def _follow_other(folder: ResultsFolder, display: Display) -> None:
    if holder := lock.holder(folder.lock):
        display.warn(
            f"{holder} is running a sweep in {folder.path}. This command follows it, and then "
            "does what is left. To stop that sweep, kill its process."
        )
    if status := progress.published(folder):
        display.show(status)
    time.sleep(1)


def _announce(preparation: Preparation, local: bool, display: Display) -> None:
    address = None if local else connection.cluster_address()
    place = f"the Ray cluster at {address}" if address else "this machine"
    display.say(preparation.size(), "bold")
    display.say(f"It runs on {place}, and its results go to {preparation.folder.path}.")
    notes = dict.fromkeys(group.train.note for group in preparation.plan.groups)
    for notice in filter(None, [*notes, *preparation.plan.notices]):
        display.say(notice)
    if not _may_have_gpus(local):
        _warn_if_large(preparation, display)  # Now, rather than after gigabytes of downloads.


def _may_have_gpus(local: bool) -> bool:
    on_cluster = not local and connection.cluster_address()
    return bool(on_cluster) or throughputs.has_gpu_driver()


def _train(
    preparation: Preparation,
    mirror: Mirror,
    display: Display,
    local: bool,
    execute: Execute,
) -> Status:
    # Ray takes seconds to import.
    from xhate_ray.cluster import checks
    from xhate_ray.cluster.fleet import Fleet
    from xhate_ray.sweep import doctor, tuning
    from xhate_ray.sweep.dispatch import Dispatcher

    experiment, backlog, folder = preparation.experiment, preparation.backlog, preparation.folder
    models = [preparation.inputs.pins.models[name] for name in preparation.needed_models()]
    with (
        connection.connected(local) as address,
        checks.expecting(folder.path, models, preparation.needed_corpora()) as expected,
    ):
        fleet = Fleet(experiment, models, address, display)
        fleet.await_gpus()
        display.say(f"Training on {fleet.describe()}.")
        for absentee in fleet.absentees():
            display.say(absentee)
        fleet.require_room()
        if not fleet.slot.gpu:
            _warn_if_large(preparation, display)
        doctor.require_fitness(preparation, fleet, expected, real_gpus=execute is worker.execute)
        # Steps that failed in an earlier run are tried again.
        for job in backlog.queue.open.values():
            folder.failure_file(job.step).unlink(missing_ok=True)
        dispatcher = Dispatcher(preparation, fleet, mirror, display)
        began = time.time()
        try:
            with display.live():
                tuning.run_trials(dispatcher, expected, execute)
        finally:
            if execute is worker.execute:
                _remember_speeds(preparation, fleet, began)
        return dispatcher.stopped()


def _remember_speeds(preparation: Preparation, fleet: "Fleet", since: float) -> None:
    finished = preparation.backlog.finished
    new = (
        s for key, s in finished.spent.items() if s.started >= since and key not in finished.pruned
    )
    place = throughputs.Concurrency(fleet.slots, fleet.slot.trials_per_gpu if fleet.slot.gpu else 0)
    throughputs.remember(preparation.folder, throughputs.measure(new, preparation.sizes(), place))


def _warn_if_large(preparation: Preparation, display: Display) -> None:
    inputs = preparation.inputs
    sizes = Sizes(preparation.folder, inputs.pins, {}, inputs.at_hand)
    if forecasts.is_large_for_cpus(preparation.backlog, sizes):
        display.warn(
            "this is a large sweep and there is no GPU: it may take days. "
            "`--recipe quick` takes minutes."
        )


def _conclude(folder: ResultsFolder, status: Status, mirror: Mirror, display: Display) -> None:
    out = shlex.quote(str(folder.path))
    for line in failure_lines(status):
        display.say(line, "red")
    display.say(headline(status), "bold")
    if not status.complete:
        display.say(
            f"Details are in {folder.path / 'failures'}. The same command tries them again."
        )
    if mirror.problem:
        display.say(f"MLflow is behind. To fill it in: xhate mirror {out}", "yellow")
    elif uri := tracking.users_uri():
        name = tracking.experiment_name(folder)
        display.say(f'The runs are in MLflow at {tracking.shown(uri)}, as "{name}".')
    else:
        display.say(f"To browse the runs in MLflow: xhate ui {out}")


def repeat(repetition: Repetition, display: Display, local: bool = False) -> Status:
    """Return the status of the first run that is left incomplete, or else of the last."""
    original, copy = repetition.original, repetition.copy
    for notice in repetition.notices:
        display.warn(notice)
    repetition.copy_inputs()
    statuses = []
    for number, (experiment, run) in enumerate(repetition.runs, start=1):
        display.say(f"Repeating run {number} of {len(repetition.runs)} of {original.path}.")
        statuses.append(run_sweep(experiment, display, local, repeated=run))
    if (rate := preferences.abuse_rate(original)) != preferences.abuse_rate(copy):
        preferences.set_abuse_rate(copy, rate)  # `xhate report` had set it after the last run.
        write_report(copy)
    return next((status for status in statuses if not status.complete), statuses[-1])
