"""Ways to fill a results folder. A test takes the cheapest that serves it.

- `run_made_up` trains no encoder, and stores made-up probabilities: for tables and choices.
- `run_once` trains each distinct step once, and copies it from then on: for real weights.
- `run_here` does every job anew: for tests of the work itself.
- `sweep` alone goes through Ray and MLflow.
"""

import shutil
import tempfile
import time
import zlib
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.special import expit, ndtri

from benchmarks.without_training import publish_noise
from tests.helpers import Clock
from xhate_ray import tracking, worker
from xhate_ray.data.splits import train_and_dev
from xhate_ray.files.json_files import write_json
from xhate_ray.recipes.paper.steps import Finetune
from xhate_ray.schedule.display import Display
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.schedule.queue import Order, Slot
from xhate_ray.schedule.settling import settle_inputs
from xhate_ray.schedule.silence import Silence
from xhate_ray.scoring.metrics import dev_scores
from xhate_ray.steps.mlm import Mlm
from xhate_ray.steps.set_names import DEV
from xhate_ray.store.folder import RECORD, WEIGHTS, ResultsFolder, write_probabilities
from xhate_ray.store.records import Record
from xhate_ray.sweep.driver import run_sweep
from xhate_ray.work.facts import Training


def settled(experiment, repeated=None, **settings):
    preparation = Preparation(experiment.replace(**settings), repeated)
    preparation.folder.create()
    settle_inputs(preparation, Display())
    return preparation


def order_for(preparation, job):
    experiment, folder = preparation.experiment, preparation.folder
    models, slot = folder.pins().models, Slot(gpu=False, cpus=1)
    keep, minutes = experiment.keep_weights, experiment.checkpoint_minutes
    parts = experiment.accumulation_steps
    return Order(job, folder.path, slot, models, keep, minutes, accumulation_steps=parts)


@cache
def _empty_database():
    file = Path(tempfile.mkdtemp(), "mlflow.db")
    tracking.client_for(tracking.sqlite_uri(file)).search_experiments()
    return file


def with_mlflow(out):
    """Give a results folder MLflow's empty tables, which MLflow itself takes seconds to make."""
    folder = ResultsFolder(out)
    folder.create()
    if not tracking.database(folder).exists():
        shutil.copy(_empty_database(), tracking.database(folder))
    return folder.path


def sweep(experiment, execute, **settings):
    """Run the whole driver into the folder `out`, on the Ray that this process has joined."""
    experiment = experiment.replace(out=with_mlflow("out"), **settings)
    return run_sweep(experiment, Display(), execute=execute)


def hurry_while_frozen(monkeypatch, marker):
    """From when `marker` exists until a hang is noticed, each of Tune's steps is a minute."""
    clock = Clock()

    def hurried():
        if marker.exists() and "it hung" not in Path("out/sweep.log").read_text():
            clock.now += 60
        return clock.now

    monkeypatch.setattr("xhate_ray.schedule.silence._LONGEST_TICK_SECONDS", 60)
    monkeypatch.setattr("xhate_ray.sweep.dispatch.Silence", partial(Silence, clock=hurried))


def _run(execute, experiment, at_most=None, **settings):
    """Do a sweep's jobs one after the other, and return its preparation and those jobs."""
    preparation, jobs = settled(experiment, **settings), []
    while preparation.backlog.queue.peek() and len(jobs) != at_most:
        jobs.append(preparation.backlog.queue.take())
        execute(order_for(preparation, jobs[-1]), lambda point: None)
        preparation.backlog.finish(jobs[-1])
    return preparation, jobs


_copies = {}


def _execute_once(order, log):
    job, folder = order.job, ResultsFolder(order.out)
    if job.action != "train" or not job.step.model_name:
        worker.execute(order, log)
        return
    tests = tuple((name, folder.texts(name).digest) for name in job.tests)
    key = job.step.folder_name, tests, order.keep_weights, order.accumulation_steps
    if key in _copies:
        with folder.staging(job.step).publishing() as target:
            shutil.copytree(_copies[key], target, dirs_exist_ok=True)
    else:
        worker.execute(order, log)
        _copies[key] = shutil.copytree(folder.of(job.step), f"{tempfile.mkdtemp()}/step")


def _made_up_probabilities(step, data):
    """The higher the rate, the more it has learnt. Below 1e-6 it has learnt nothing."""
    if step.lr < 1e-6:
        return np.full(len(data.texts), 0.6, dtype=np.float32)
    hashes = np.array([zlib.crc32(text.encode(), int(step.key[:8], 16)) for text in data.texts])
    noise = ndtri((hashes * 2654435761 % 2**32 + 0.5) / 2**32)
    skill = 1.2 if step.lr >= 1e-3 else 0.2
    return expit(np.where(data.labels, skill, -skill) + noise).astype(np.float32)


def execute_made_up(order, log):
    step, folder = order.job.step, ResultsFolder(order.out)

    def predict_tests(target):
        for name in order.job.tests:
            write_probabilities(target, name, _made_up_probabilities(step, folder.texts(name)))

    if isinstance(step, Mlm):
        publish_noise(order, log)
    elif not isinstance(step, Finetune):
        _execute_once(order, log)
    elif order.job.action == "predict":
        predict_tests(folder.of(step))
    else:
        began, keeps_all = time.time(), order.keep_weights == "all"
        dev = train_and_dev(step, folder.texts)[1]
        found = _made_up_probabilities(step, dev)
        point = {"update": 6, "seconds": 1e-3, "train/loss": 0.7}
        point |= {f"dev/{name}": score for name, score in dev_scores(dev, found).items()}
        training = Training([point], point, "limit", 6, 900, 1e-3, "fp32", keeps_all)
        with folder.staging(step).publishing(replace=order.job.action == "retrain") as target:
            if order.keep_weights != "none":
                (target / WEIGHTS).touch()
            write_probabilities(target, DEV, found)
            predict_tests(target)
            record = Record(step, began, time.time() - began, "node", "CPU", {}, training)
            write_json(target / RECORD, record)


run_here = partial(_run, worker.execute)
run_once = partial(_run, _execute_once)
run_made_up = partial(_run, execute_made_up)
