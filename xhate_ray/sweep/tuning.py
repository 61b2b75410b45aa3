"""Hand the dispatcher's jobs to Ray Tune, which places and runs them.

A sweep resumes from the results folder, never from Tune's own state, so that state is scratch.
"""

import logging
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial

from xhate_ray.cluster import ray_internals
from xhate_ray.cluster.cards import Card
from xhate_ray.cluster.checks import Expectation
from xhate_ray.files.json_files import codec
from xhate_ray.process.environment import environment
from xhate_ray.schedule.queue import Order
from xhate_ray.sweep.dispatch import Dispatcher
from xhate_ray.sweep.trainable import (
    GpuError,
    TrialError,
    UnfitCardError,
    UnfitNodeError,
    trainable,
)
from xhate_ray.worker import Execute


def run_trials(dispatcher: Dispatcher, expected: Expectation, execute: Execute) -> None:
    """Run trials until no job is left that can run. Ctrl-C and SIGTERM raise KeyboardInterrupt."""
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    stop = _Stop(dispatcher)
    with environment(ray_internals.TUNE_SETTINGS), _signals(stop):
        # Tune cannot change a trial's resources, so it is restarted when GPUs join.
        while not dispatcher.exhausted:
            _tune(dispatcher, trainable(expected, execute), stop)
            if stop.asked:
                raise KeyboardInterrupt
            dispatcher.recall()


def _tune(dispatcher: Dispatcher, trial: Callable[[dict[str, Any]], None], stop: "_Stop") -> None:
    search, events = _Search(dispatcher), _Events(dispatcher)
    with tempfile.TemporaryDirectory() as scratch:
        tune.Tuner(
            tune.with_resources(trial, _resources),
            tune_config=tune.TuneConfig(
                search_alg=search,
                scheduler=_Scheduler(dispatcher),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="sweep", storage_path=scratch, callbacks=[events], stop=stop, verbose=0
            ),
        ).fit()


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    bundle = {"CPU": config["cpus"], "GPU": config["gpus"]}
    if not config["shunned"]:
        return tune.PlacementGroupFactory([bundle])
    selector = {"ray.io/node-id": f"!in({config['shunned']})"}
    return tune.PlacementGroupFactory([bundle], bundle_label_selector=[selector])


class _Hook(ray_internals.Unsaved):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self.dispatcher = dispatcher


class _Search(_Hook, tune.search.Searcher):
    def suggest(self, trial_id: str) -> Any:
        if self.dispatcher.exhausted:
            return self.FINISHED
        if not (order := self.dispatcher.next_order(trial_id)):
            return None
        step, slot = order.job.step, order.slot
        return step.parameters() | {
            "step": step.label,
            "cpus": slot.cpus,
            # Ray counts in steps of 1/10,000, and a share that is rounded up would not fit.
            "gpus": (10_000 // slot.trials_per_gpu) / 10_000 if slot.gpu else 0,
            "shunned": ",".join(sorted(self.dispatcher.fleet.shunned)),
            "order": codec(Order).dump_json(order).decode(),
        }

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass  # `_Events` handles this, since it can read the error itself.

    def save_to_dir(self, checkpoint_dir: str, session_str: str = "") -> None:
        pass


class _Scheduler(_Hook, tune.schedulers.FIFOScheduler):
    """A scheduler that stops trials when the dispatcher says so.

    Tune's own ASHA would stop winners too, and let hard domains compete with easy ones.

    Ray cannot be told to avoid one GPU of a node. So a trial that lands on a card that is set
    aside gives its job back, and is left waiting there, which keeps all others off.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher)
        self._waiting: dict[Trial, Card] = {}

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """End hung trials, and those whose card is back. Tune calls this at each of its steps."""
        for trial, card in list(self._waiting.items()):
            if card not in self.dispatcher.fleet.cards.aside:
                del self._waiting[trial]
                ray_internals.stop_trial(tune_controller, trial)
        for trial, actor in ray_internals.actors_by_trial(tune_controller).items():
            if self.dispatcher.give_up_if_hung(trial.trial_id):
                ray.kill(actor)
        return super().choose_trial_to_run(tune_controller)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        # It reported just after it was given up as hung.
        if trial.trial_id not in self.dispatcher.issued:
            return self.STOP
        self.dispatcher.heard(trial.trial_id, result.get("next_within"))
        if "card" in result:
            card = Card(result["node_id"], result["host"], result["card"])
            if not self.dispatcher.placed(trial.trial_id, card):
                self._waiting[trial] = card
                return self.NOOP
        if "began_on" in result:
            self.dispatcher.started(trial.trial_id, result["began_on"])
        # Unlike a callback, a scheduler gets the result with its nested keys joined by slashes.
        point = {k.removeprefix("point/"): v for k, v in result.items() if k.startswith("point/")}
        if point and not self.dispatcher.reported(trial.trial_id, point):
            return self.STOP
        return self.CONTINUE


class _Events(_Hook, tune.Callback):
    """Tell the dispatcher of ended trials in `on_step_end`: Tune swallows errors in other hooks."""

    def setup(self, *_: Any, **__: Any) -> None:
        self._met = 0
        self._open: list[Trial] = []
        self._completed: set[Trial] = set()

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._completed.add(trial)

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._open += trials[self._met :]
        self._met = len(trials)
        for trial in [trial for trial in self._open if trial.is_finished()]:
            self._open.remove(trial)
            if trial.trial_id in self.dispatcher.issued:
                self._end(trial)
            self._completed.discard(trial)
            ray_internals.forget(trial)
        self.dispatcher.refresh()

    def _end(self, trial: Trial) -> None:
        dispatcher, trial_id = self.dispatcher, trial.trial_id
        if trial in self._completed:
            dispatcher.succeeded(trial_id)
            return
        if trial.status != Trial.ERROR:  # Tune is stopping, and the job will be recalled.
            return
        error = ray_internals.error_of(trial)
        cause = getattr(error, "cause", error)
        if isinstance(cause, TrialError):
            dispatcher.failed(trial_id, *cause.args)
        elif isinstance(cause, GpuError):
            dispatcher.failed_on_gpu(trial_id, *cause.args)
        elif isinstance(cause, UnfitCardError):
            dispatcher.refused_by_card(trial_id, *cause.args)
        elif isinstance(cause, UnfitNodeError):
            dispatcher.refused_by_node(trial_id, *cause.args)
        elif isinstance(cause, ray.exceptions.OutOfMemoryError) or "low on memory" in str(error):
            dispatcher.lost(trial_id, "its node ran out of memory", str(error))
        else:
            dispatcher.lost(trial_id, "its worker died", str(error))


class _Stop(_Hook, tune.Stopper):
    asked = False

    def __call__(self, trial_id: str, result: Any) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.asked or self.dispatcher.exhausted or self.dispatcher.outdated


@contextmanager
def _signals(stop: _Stop) -> Iterator[None]:
    """Make a signal stop Tune between two events. A second signal interrupts at once."""

    def ask(*_: Any) -> None:
        if stop.asked:
            raise KeyboardInterrupt
        stop.asked = True

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, ask) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
