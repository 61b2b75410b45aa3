"""Ways to run a sweep in a test."""

import csv
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from xhate_ray import tracking
from xhate_ray.cli import xhate
from xhate_ray.data.benchmarks import sample
from xhate_ray.schedule.display import Display
from xhate_ray.schedule.order import Order, Slot
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.schedule.settling import settle_inputs
from xhate_ray.steps import Input
from xhate_ray.steps.finetune import Finetune
from xhate_ray.store.folder import ResultsFolder

PROJECT = Path(__file__).parents[1]
FORMAT_1, FORMAT_2 = (PROJECT / f"tests/fixtures/format-{number}" for number in (1, 2))


def a_finetune(**fields):
    """At the paper's winning point, unless `fields` say otherwise."""
    data = {
        "model": Input("m", "1"),
        "parent": None,
        "train": "t",
        "train_data": (),
        "dev_data": (),
    }
    point = {"lr": 1e-5, "dropout": 0.1, "batch_size": 32, "seed": 1, "max_tokens": 256}
    stopping = {"eval_every": 20, "patience": 10, "max_evaluations": 200, "precision": "auto"}
    return Finetune(**data | point | stopping | fields)


def sample_set(name):
    return sample.benchmark().sources[name].read(print)


def save_table(path, texts, labels, header=("text", "label"), **more_columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        rows = zip(texts, labels, *more_columns.values(), strict=True)
        csv.writer(file).writerows([(*header, *more_columns), *rows])
    return str(Path(path).absolute())


def settled(experiment, **settings):
    preparation = Preparation(experiment.replace(**settings))
    preparation.folder.create()
    settle_inputs(preparation, Display())
    return preparation


def order_for(preparation, job):
    experiment, folder = preparation.experiment, preparation.folder
    models, slot = folder.pins().models, Slot(gpu=False, cpus=1)
    keep, minutes = experiment.keep_weights, experiment.checkpoint_minutes
    parts = experiment.accumulation_steps
    return Order(job, folder.path, slot, models, keep, minutes, accumulation_steps=parts)


def run_here(experiment, at_most=None, **settings):
    """A sweep's jobs one after the other in this process, which spares Ray's start-up."""
    from xhate_ray.work import execute

    preparation, jobs = settled(experiment, **settings), []
    while preparation.backlog.queue.peek() and len(jobs) != at_most:
        jobs.append(preparation.backlog.queue.take())
        execute(order_for(preparation, jobs[-1]), lambda point: None)
        preparation.backlog.finish(jobs[-1])
    return preparation, jobs


def command(capsys, *words):
    """Run `xhate` in this process: (exit code, standard output, standard error)."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as ended:
        xhate([str(word) for word in words])
    return ended.value.code, *capsys.readouterr()


def as_toml(experiment, path, **settings):
    values = experiment.replace(**settings).model_dump(mode="json", exclude_unset=True)
    lines = (f"{key} = {json.dumps(v)}\n" for key, v in values.items() if v is not None)
    path.write_text("".join(lines))
    return path


@contextmanager
def started(*words, log, **arguments):
    """A Python command in the background. It and its children are gone afterwards."""
    with open(log, "a") as output:
        words = [sys.executable, *map(str, words)]
        arguments = {"stdout": output, "stderr": output, "stdin": subprocess.DEVNULL} | arguments
        process = psutil.Popen(words, start_new_session=True, **arguments)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            kill([*process.children(recursive=True), process])
        process.wait()


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def trial_processes(driver):
    found = []
    for child in driver.children(recursive=True):
        with suppress(psutil.Error):
            if "".join(child.cmdline()).startswith("ray::ImplicitFunc"):
                found.append(child)
    return found


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def score_rows(out):
    with open(Path(out, "report", "scores.csv"), newline="") as file:
        return list(csv.DictReader(file))


def mlflow_runs(out):
    folder = ResultsFolder(out)
    client = tracking.client(folder)
    experiment = client.get_experiment_by_name(tracking.experiment_name(folder))
    return client, list(client.search_runs([experiment.experiment_id]))


def step_runs(runs):
    return [run for run in runs if run.data.tags["kind"] not in ("group", "summary")]


def published_steps(out):
    """When each step was written, by its folder's name."""
    records = Path(out).glob("[cmfs]*/*/step.json")
    return {record.parent.name: os.stat(record).st_mtime_ns for record in records}
