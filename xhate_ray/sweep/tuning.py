"""Hand the dispatcher's jobs to Ray Tune, which places and runs them.

A sweep resumes from the results folder, never from Tune's own state, so that state is scratch.
"""

import logging
import pickle
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial

from xhate_ray.store.folder import codec
from xhate_ray.sweep.connection import environment
from xhate_ray.sweep.dispatch import Dispatcher
from xhate_ray.sweep.order import Expectation, Order
from xhate_ray.sweep.trainable import Execute, TrialError, UnfitNodeError, trainable

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # The dispatcher sets the real limit.
}


def run_trials(dispatcher: Dispatcher, expected: Expectation, execute: Execute) -> None:
    """Return when no job is left that can run. Ctrl-C and SIGTERM raise KeyboardInterrupt."""
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    search, events = _Search(dispatcher), _Events(dispatcher)

    with environment(_TUNE_SETTINGS), tempfile.TemporaryDirectory() as scratch, _signals() as stop:
        tune.Tuner(
            tune.with_resources(trainable(expected, execute), _resources),
            tune_config=tune.TuneConfig(
                search_alg=search,
                scheduler=_Halving(dispatcher),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="sweep", storage_path=scratch, callbacks=[events], stop=stop, verbose=0
            ),
        ).fit()
    if stop.asked:
        raise KeyboardInterrupt


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    bundle = {"CPU": config["cpus"], "GPU": config["gpus"]}
    if not config["shunned"]:
        return tune.PlacementGroupFactory([bundle])
    selector = {"ray.io/node-id": f"!in({config['shunned']})"}
    return tune.PlacementGroupFactory([bundle], bundle_label_selector=[selector])


class _Unpickled:
    """Tune pickles its searcher and callbacks into a state that is never read."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self.dispatcher = dispatcher

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Search(_Unpickled, tune.search.Searcher):
    def suggest(self, trial_id: str) -> Any:
        if self.dispatcher.exhausted:
            return self.FINISHED
        if not (order := self.dispatcher.next_order(trial_id)):
            return None
        return {
            "step": order.job.step.label,
            "cpus": order.slot.cpus,
            # Ray counts in steps of 1/10,000, and a share that is rounded up would not fit.
            "gpus": order.slot.gpu * (10_000 // order.slot.trials_per_gpu) / 10_000,
            "shunned": ",".join(sorted(self.dispatcher.fleet.shunned)),
            "order": codec(Order).dump_json(order).decode(),
        }

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass  # `_Events` hears it too, with the error itself.

    def save_to_dir(self, checkpoint_dir: str, session_str: str = "") -> None:
        pass


class _Halving(_Unpickled, tune.schedulers.FIFOScheduler):
    """Tune's own ASHA would stop winners too, and let hard domains compete with easy ones."""

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        # Unlike a callback, a scheduler gets the result with its nested keys joined by slashes.
        point = {k.removeprefix("point/"): v for k, v in result.items() if k.startswith("point/")}
        if point and not self.dispatcher.reported(trial.trial_id, point):
            return self.STOP
        return self.CONTINUE


class _Events(_Unpickled, tune.Callback):
    def setup(self, *_: Any, **__: Any) -> None:
        self._met = 0
        self._open: list[Trial] = []

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._open += trials[self._met :]
        self._met = len(trials)
        for trial in [trial for trial in self._open if trial.is_finished()]:
            self._open.remove(trial)
            # Tune tells no callback when it fails to hand a trial a reused process.
            if trial.status == Trial.ERROR and trial.trial_id in self.dispatcher.issued:
                self.on_trial_error(iteration, trials, trial)
            _empty(trial)
        self.dispatcher.refresh()
        if self.dispatcher.fleet.shunned:
            self.dispatcher.fleet.require_room()

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: Any, **info: Any
    ) -> None:
        if "host" in result:
            self.dispatcher.started(trial.trial_id, result["host"])

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self.dispatcher.succeeded(trial.trial_id)

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        error = _error_of(trial)
        cause = getattr(error, "cause", error)
        if isinstance(cause, TrialError):
            self.dispatcher.failed(trial.trial_id, *cause.args)
        elif isinstance(cause, UnfitNodeError):
            self.dispatcher.refused(trial.trial_id, *cause.args)
        elif isinstance(cause, ray.exceptions.OutOfMemoryError) or "low on memory" in str(error):
            self.dispatcher.lost(trial.trial_id, "its node ran out of memory", str(error))
        else:
            self.dispatcher.lost(trial.trial_id, "its worker died", str(error))


def _empty(trial: Trial) -> None:
    """Tune keeps every finished trial to the end, and the folder has all that these held."""
    trial.evaluated_params, trial.experiment_tag = {}, ""
    trial.config.clear()
    metadata = trial.run_metadata
    metadata.last_result, metadata.metric_analysis, metadata.metric_n_steps = {}, {}, {}


def _error_of(trial: Trial) -> object:
    """Tune tells callbacks no error, but has just written it to this driver's scratch folder."""
    if trial.pickled_error_file:
        return pickle.loads(Path(trial.pickled_error_file).read_bytes())
    return Path(trial.error_file).read_text() if trial.error_file else ""


class _Stop(tune.Stopper):
    asked = False

    def __call__(self, trial_id: str, result: Any) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.asked


@contextmanager
def _signals() -> Iterator[_Stop]:
    """Stop between two of Tune's events, rather than in the middle of one."""
    stop = _Stop()

    def ask(*_: Any) -> None:
        if stop.asked:
            raise KeyboardInterrupt
        stop.asked = True

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, ask) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
