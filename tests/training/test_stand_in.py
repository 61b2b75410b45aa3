"""What runs on a GPU, run on the stand-in accelerator and compared with the CPU."""

import csv
import io
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from benchmarks.gpu import checks_of
from tests import stand_in
from tests.helpers import command, mlflow_runs, sample_set, save_table, step_runs
from tests.sweeps import order_for, run_once, settled, with_mlflow
from tests.tiny import save_tiny_model
from xhate_ray import XhateError
from xhate_ray.cli import xhate
from xhate_ray.models.classifier import Classifier
from xhate_ray.report.scores.results import Results
from xhate_ray.training.rehearsal import rehearse
from xhate_ray.worker import execute

pytestmark = pytest.mark.slow

TEST = "reviews.tr.test"
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


def _in_device_process(folder, function, *arguments):
    with chdir(folder), stand_in.running():
        return function(*arguments), dict(stand_in.computed)


@pytest.fixture(scope="module")
def on_device():
    """Call a function where the stand-in is the GPU: (its result, the device's products)."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, initializer=stand_in.install) as process:
        yield lambda *call: process.submit(_in_device_process, Path.cwd(), *call).result()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Without dropout, whose draws differ between devices."""
    root = tmp_path_factory.mktemp("steady")
    padded = {"dropout": 0.0, "attention_dropout": 0.0}
    return {
        "packed": save_tiny_model("xlm-roberta", root / "packed", **NO_DROPOUT),
        "padded": save_tiny_model("distilbert", root / "padded", **padded),
    }


@pytest.fixture(scope="module")
def short(tiny, models):
    schedule = {"eval_every": 2, "max_evaluations": 3, "mlm_epochs": 1, "mlm_lr": 1e-3}
    one_test_set = {"test": "reviews", "languages": "tr"}
    return tiny.replace(models=models["packed"], lr=1e-3, dropout=0, **schedule, **one_test_set)


def gpu_order(preparation, job, gpu_path="standard"):
    order = order_for(preparation, job)
    return replace(order, slot=replace(order.slot, gpu=True), gpu_path=gpu_path)


class Stopped(Exception):
    pass


def carry_out(order, stop_at=None):
    """The points that it logged, up to the one at which it is stopped."""
    heard = []

    def log(point):
        heard.append(point)
        if len(heard) == stop_at:
            raise Stopped

    try:
        execute(order, log)
    except Stopped:
        assert stop_at
    return heard


def run_on_device(on_device, experiment, gpu_path="standard", **settings):
    preparation = settled(experiment, **settings)
    while preparation.backlog.queue.peek():
        job = preparation.backlog.queue.take()
        if not job.step.needs_gpu:
            carry_out(order_for(preparation, job))
        else:
            assert on_device(carry_out, gpu_order(preparation, job, gpu_path))[1]
        preparation.backlog.finish(job)
    return preparation


def losses(preparation, step):
    curve = preparation.folder.record(step).training.curve
    return [value for point in curve for name, value in point.items() if name.endswith("loss")]


def assert_agree(ours, theirs, tolerance):
    for step in ours.plan.mlm_runs + ours.plan.candidates:
        np.testing.assert_allclose(losses(ours, step), losses(theirs, step), atol=tolerance)
    for step in ours.plan.candidates:
        found, expected = (run.folder.probabilities(step, TEST) for run in (ours, theirs))
        np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("packed", {"mlm": "filt"}),
        ("packed", {"head": "pooler"}),
        ("packed", {"head": "cnn"}),
        ("packed", {"head": "mean"}),
        ("packed", {"head": "onlstm", "max_evaluations": 1}),
        ("packed", {"head": "onlstm4", "max_evaluations": 1}),
        ("packed", {"freeze_layers": 1, "balance_classes": True}),
        ("packed", {"accumulation_steps": 3, "mlm": "rand"}),
        ("padded", {"mlm": "filt"}),
        ("padded", {"head": "cnn"}),
    ],
    ids=str,
)
def test_training_on_the_device_agrees_with_the_cpu(model, settings, short, models, on_device):
    experiment = short.replace(models=models[model], **settings)
    ours = run_on_device(on_device, experiment, out="device")
    assert_agree(ours, run_once(experiment, out="cpu")[0], 2e-4)


@pytest.mark.parametrize("recipe", ["paper", "quick", "filter"])
def test_encodings_and_few_shot_runs_on_the_device_agree_with_the_cpu(recipe, short, on_device):
    labelled = sample_set("forum.tr.test")
    adapt = save_table("tr.csv", labelled.texts, labelled.labels)
    data = [{"domain": "reviews", "language": "tr", "adapt": adapt}]
    experiment = short.replace(recipe=recipe, data=data, test="reviews", languages="tr")
    runs = run_on_device(on_device, experiment, out="device"), run_once(experiment, out="cpu")[0]
    found = [
        next(c for c in Results(run.folder).cells if c.shots).runs.popitem()[1] for run in runs
    ]
    np.testing.assert_allclose(found[0].probabilities, found[1].probabilities, atol=1e-3)


def test_the_fixed_shapes_of_graphs_agree_with_the_cpu_trial_after_trial(short, on_device):
    experiment = short.replace(mlm="filt", seeds=[1, 2])
    ours = run_on_device(on_device, experiment, "graphs", out="device")
    assert_agree(ours, run_once(experiment, out="cpu")[0], 2e-4)


@pytest.mark.parametrize(
    "settings", [{"mlm": "filt"}, {"head": "cnn"}, {"head": "onlstm4"}], ids=str
)
def test_bf16_on_the_device_is_near_fp32_on_the_cpu(settings, short, on_device):
    experiment = short.replace(max_evaluations=1, lr=1e-4, **settings)
    ours = run_on_device(on_device, experiment, precision="auto", out="device")
    theirs = run_once(experiment, out="cpu")[0]
    (step,), (in_fp32,) = ours.plan.candidates, theirs.plan.candidates
    assert ours.folder.record(step).training.precision == "bf16"
    gaps = abs(ours.folder.probabilities(step, TEST) - theirs.folder.probabilities(in_fp32, TEST))
    assert 1e-5 < gaps.max() < 0.05


def test_dropout_on_the_device_follows_from_the_seed(tiny, on_device):
    experiment = tiny.replace(lr=1e-3, dropout=0.3, eval_every=2, max_evaluations=1)
    assert_agree(*(run_on_device(on_device, experiment, out=out) for out in ("one", "two")), 0)


@pytest.mark.parametrize(
    ("kind", "first", "second", "precision"),
    [
        ("finetune", "standard", "standard", "fp32"),
        ("finetune", "cpu", "graphs", "fp32"),
        ("finetune", "graphs", "cpu", "fp32"),
        ("finetune", "cpu", "standard", "auto"),
        ("finetune", "standard", "cpu", "auto"),
        ("mlm", "cpu", "standard", "fp32"),
        ("mlm", "standard", "cpu", "fp32"),
    ],
)
def test_a_step_goes_on_from_its_checkpoint_on_another_device(
    kind, first, second, precision, short, on_device
):
    adapted = {"mlm": "filt", "mlm_epochs": 3} if kind == "mlm" else {}
    experiment = short.replace(precision=precision, **adapted)
    whole, jobs = run_once(experiment, out="whole")
    job = next(job for job in jobs if job.step.kind == kind)
    run_once(experiment, at_most=jobs.index(job), out="cut")
    cut = settled(experiment, out="cut", checkpoint_minutes=1e-9)

    def attempt(place, stop_at=None):
        if place == "cpu":
            return carry_out(order_for(cut, job), stop_at)
        return on_device(carry_out, gpu_order(cut, job, place), stop_at)[0]

    before, after = attempt(first, stop_at=3), attempt(second)
    assert after[0]["seconds"] == before[0]["seconds"], "it started over instead of resuming"
    tolerance = 2e-4 if precision == "fp32" else 0.05
    np.testing.assert_allclose(losses(cut, job.step), losses(whole, job.step), atol=tolerance)
    if kind == "mlm":
        name = "lm_head.dense.weight"
        files = (run.folder.adapted_model(job.step) / "model.safetensors" for run in (cut, whole))
        np.testing.assert_allclose(*(load_file(file)[name] for file in files), atol=tolerance)


def run_command(*words):
    with pytest.raises(SystemExit) as ended, open("said", "w") as said, redirect_stdout(said):
        xhate([str(word) for word in words])
    assert ended.value.code == 0
    return Path("said").read_text(encoding="utf-8")


@pytest.mark.parametrize("head", ["linear", "cnn"])
def test_an_export_of_the_devices_weights_predicts_there_as_on_the_cpu(
    head, short, on_device, capsys
):
    folder = run_on_device(on_device, short, head=head, out="out").folder
    on_device(run_command, "export", "out", "model", "--force")
    Path("texts.txt").write_text("\n".join(folder.texts(TEST).texts), encoding="utf-8")
    words = "predict", "model", "texts.txt", "--precision", "fp32"
    said, products = on_device(run_command, *words)
    assert set(products) == {torch.float32}
    tables = said, command(capsys, *words)[1]
    probabilities = [
        [float(row["probability"]) for row in csv.DictReader(io.StringIO(table))]
        for table in tables
    ]
    np.testing.assert_allclose(*probabilities, atol=1e-5)


def test_a_later_test_set_is_predicted_on_the_device_from_kept_weights(short, on_device):
    run_once(short, test="forum", out="device")
    ours = run_on_device(on_device, short, out="device")
    assert_agree(ours, run_once(short, out="cpu")[0], 1e-5)


@pytest.mark.parametrize(
    ("precision", "gpu_path", "dtype"),
    [("fp32", "standard", torch.float32), ("auto", "graphs", torch.bfloat16)],
)
def test_the_rehearsal_passes_on_a_sound_device(precision, gpu_path, dtype, on_device):
    products = on_device(rehearse, True, precision, gpu_path)[1]
    assert max(products, key=products.get) == dtype


def with_fault(fault, *call):
    """`fault` stands in for what a classifier returns on the device."""
    forward = Classifier.forward

    def faulty(model, pack):
        logits = forward(model, pack)
        return logits if logits.is_cpu else FAULTS[fault](logits)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Classifier, "forward", faulty)
        call[0](*call[1:])


FAULTS = {
    "host tensor": lambda logits: logits + torch.zeros(2),
    "host total": lambda logits: torch.zeros(()).add_(logits.sum()),
    "item": lambda logits: logits + 0 * logits.sum().item(),
    "if": lambda logits: logits if logits.isfinite().all() else -logits,
    "list": lambda logits: logits * len(logits.tolist()),
    "blocking copy": lambda logits: logits + torch.zeros(2).to(logits.device),
    "new tensor": lambda logits: logits + torch.tensor([0.0, 0.0], device=logits.device),
    "mask": lambda logits: logits[logits.isfinite()].view(-1, 2),
    "host index": lambda logits: logits[torch.arange(len(logits))],
    "nonzero": lambda logits: logits + 0 * len(logits.nonzero()),
    "wrong numbers": lambda logits: logits * 0,
    "no numbers": lambda logits: logits * torch.nan,
}


@pytest.mark.parametrize(
    ("faults", "error"),
    [
        (["host tensor", "host total"], stand_in.MixedDevices),
        (["item", "if", "list", "nonzero", "mask"], stand_in.HostWaits),
        (["blocking copy", "new tensor", "host index"], stand_in.HostWaits),
        (["wrong numbers", "no numbers"], XhateError),
    ],
)
def test_the_stand_in_and_the_rehearsal_catch_planted_faults(faults, error, on_device):
    for fault in faults:
        with pytest.raises(error):
            on_device(with_fault, fault, rehearse, True, "fp32", "standard")


def test_the_rehearsal_does_not_take_the_cpu_for_a_gpu():
    with pytest.raises(XhateError, match="can use no GPU"):
        rehearse(True, "auto", "standard")


@pytest.mark.parametrize(
    ("settings", "ran"),
    [({}, "graphs"), ({"head": "cnn"}, "standard"), ({"recipe": "filter"}, "standard")],
    ids=str,
)
def test_a_record_and_its_mlflow_run_name_the_path_that_ran(settings, ran, short, on_device):
    experiment = short.replace(max_evaluations=1, out=with_mlflow("out"), **settings)
    preparation = run_on_device(on_device, experiment, "graphs")
    assert preparation.folder.record(*preparation.plan.candidates).gpu_path == ran
    run_command("mirror", "out")
    assert [run.data.tags["gpu_path"] for run in step_runs(mlflow_runs("out")[1])] == [ran]


@pytest.mark.parametrize(
    ("path", "precision"), [("standard", "fp32"), ("graphs", "fp32"), ("graphs", "bf16")]
)
def test_the_checks_of_the_gpu_benchmark_pass_on_a_sound_device(path, precision, on_device):
    found, products = on_device(checks_of, path, precision)
    assert ("error" not in found, "mlm" in found, bool(products)) == (True, True, True), found
