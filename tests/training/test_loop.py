import subprocess
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch

from tests.helpers import PROJECT
from tests.sweeps import order_for, run_here, run_once, settled
from xhate_ray import XhateError
from xhate_ray.models.pack import Batch, Pack
from xhate_ray.training.checkpoint import Checkpoints
from xhate_ray.training.hardware import Hardware, accelerate
from xhate_ray.training.loop import Schedule, start, train
from xhate_ray.worker import execute


@dataclass
class Scripted:
    """A task whose dev scores are given, and which notes the weight at each evaluation."""

    scores: list
    diverges_at: int = -1
    weights: list = field(default_factory=list)

    def batch(self, update):
        return Batch(Pack.of([np.zeros(1, int)]), np.zeros(1, int), np.array([update]))

    def loss(self, model, batch):
        return model.weight.sum() * (np.nan if batch.targets[0] == self.diverges_at else 1)

    def evaluate(self, model):
        self.weights.append(model.weight.item())
        return {"dev/f1": self.scores[len(self.weights) - 1]}


def train_scripted(task, max_updates=100, log=lambda point: None):
    model = torch.nn.Linear(1, 1, bias=False)
    schedule = Schedule(1, 2, max_updates, select_by="dev/f1", patience=3)
    with accelerate(Hardware(), "fp32", log) as accelerator:
        state = start(accelerator, model, lr=0.1)
        return train(accelerator, state, task, schedule, Checkpoints()), model.weight.item()


def test_an_equal_score_is_not_better_and_the_best_state_is_kept():
    task = Scripted([10, 30, 20, 30, 30, 99])
    outcome, weight = train_scripted(task)
    assert (outcome.stop_reason, outcome.progress.updates) == ("patience", 10)
    assert (outcome.best["update"], weight) == (4, task.weights[1])


def test_the_cap_on_evaluations_ends_a_run_that_keeps_improving():
    outcome, _ = train_scripted(Scripted(list(range(99))), max_updates=12)
    assert (outcome.stop_reason, len(outcome.progress.curve)) == ("limit", 6)


def test_a_run_tells_its_pace_and_earliest_end_between_evaluations(monkeypatch):
    monkeypatch.setattr("xhate_ray.training.loop._SILENT_SECONDS_AT_MOST", 0)
    heard = []
    outcome, _ = train_scripted(Scripted([10, 30, 20, 20, 20]), log=heard.append)
    between = [(p["update"], p["tokens"], p["horizon"]) for p in heard if "dev/f1" not in p]
    assert between == [(1, 1, 8), (3, 3, 8), (5, 5, 10), (7, 7, 10), (9, 9, 10)]
    assert [point["update"] for point in outcome.progress.curve] == [2, 4, 6, 8, 10]


def test_a_run_that_diverges_keeps_its_best_state_or_fails_without_one():
    task = Scripted([10, 5, 5], diverges_at=4)
    outcome, weight = train_scripted(task)
    assert (outcome.stop_reason, weight) == ("diverged", task.weights[0])
    with pytest.raises(XhateError, match="no longer a number by update 2"):
        train_scripted(Scripted([10], diverges_at=0))


def dev_probabilities(preparation):
    return [preparation.folder.probabilities(step, "dev") for step in preparation.plan.candidates]


def test_the_swept_dropout_reaches_the_head(tiny):
    without, with_dropout = dev_probabilities(run_here(tiny, lr=3e-3, dropout=[0, 0.5])[0])
    assert not np.allclose(without, with_dropout)


def test_a_trial_scores_the_same_alone_or_after_others_of_another_precision(tiny, tiny_models):
    (alone,) = dev_probabilities(run_here(tiny, lr=3e-3, out="alone")[0])
    other, _ = run_here(tiny, models=tiny_models["distilbert"], precision="bf16", out="other")
    assert other.folder.record(other.plan.candidates[0]).training.precision == "bf16"
    np.testing.assert_array_equal(dev_probabilities(run_here(tiny, out="after")[0])[1], alone)


class Killed(BaseException):
    pass


@pytest.mark.parametrize(("kind", "file"), [("mlm", "model/model"), ("finetune", "weights")])
def test_killed_and_resumed_equals_uninterrupted_bit_for_bit(kind, file, tiny):
    experiment = tiny.replace(mlm="filt", lr=3e-3, mlm_epochs=4, mlm_batch_size=8)
    whole, jobs = run_once(experiment, out="whole")
    job = next(job for job in jobs if job.step.kind == kind)
    run_once(experiment, at_most=jobs.index(job), out="cut")
    cut = settled(experiment, out="cut", checkpoint_minutes=1e-9)
    heard = []

    def evaluations(points):
        return [point for point in points if any("/" in name for name in {*point} - {"train/loss"})]

    def die_at_the_third_evaluation(point):
        heard.append(point)
        if len(evaluations(heard)) == 3:
            raise Killed

    with pytest.raises(Killed):
        execute(order_for(cut, job), die_at_the_third_evaluation)
    assert not cut.folder.finished([job.step])
    execute(order_for(cut, job), heard.append)

    ours, theirs = (run.folder.of(job.step) / f"{file}.safetensors" for run in (cut, whole))
    assert ours.read_bytes() == theirs.read_bytes()
    curves = [run.folder.record(job.step).training.curve for run in (cut, whole)]
    assert [p | {"seconds": 0} for p in curves[0]] == [p | {"seconds": 0} for p in curves[1]]
    second = evaluations(heard)[1]
    assert curves[0][1]["seconds"] == second["seconds"], "it started over instead of resuming"
    assert not cut.folder.staging(job.step).checkpoint.exists()


@pytest.mark.slow
def test_training_and_its_benchmark_import_without_ray_mlflow_or_pydantic():
    blocked = "import sys; sys.modules.update(ray=None, mlflow=None, pydantic=None)"
    imports = "import benchmarks.gpu, xhate_ray.training.rehearsal"
    assert (
        subprocess.run([sys.executable, "-c", f"{blocked}; {imports}"], cwd=PROJECT).returncode == 0
    )
