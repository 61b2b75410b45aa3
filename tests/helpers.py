"""Small helpers that many tests share."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from xhate_ray import tracking
from xhate_ray.cli import xhate
from xhate_ray.data.benchmarks import sample
from xhate_ray.recipes.paper.steps import Finetune
from xhate_ray.steps.inputs import Input
from xhate_ray.store.folder import ResultsFolder

PROJECT = Path(__file__).parents[1]
FORMAT_1, FORMAT_2, FORMAT_3 = (PROJECT / f"tests/fixtures/format-{n}" for n in (1, 2, 3))


class Clock:
    """It stands still until a test moves it."""

    now = 0.0

    def __call__(self):
        return self.now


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


def python_with(package, *words):
    """Run Python with this copy of the package, and return what it prints."""
    environment = os.environ | {"PYTHONPATH": f"{package.parent}{os.pathsep}{PROJECT}"}
    ended = subprocess.run(
        [sys.executable, *words], env=environment, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout
