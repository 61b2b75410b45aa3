"""A real Ray cluster of several nodes with logical GPUs. Most trials here skip the training."""

import json
import math
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import ray

from benchmarks.without_training import EVALUATIONS, publish_noise
from tests.helpers import PROJECT, command, mlflow_runs, step_runs, wait_for
from tests.logical_cluster import SMALL, joined_cluster
from xhate_ray import XhateError
from xhate_ray.cluster.capacity import Node, Supply, slot_for
from xhate_ray.schedule.display import Display, running_lines
from xhate_ray.schedule.progress import read_status
from xhate_ray.store import lock
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.sweep.driver import run_sweep
from xhate_ray.work import execute

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def cluster():
    with joined_cluster(0, [{"num_cpus": 4, "num_gpus": gpus} for gpus in (2, 1)]) as cluster:
        yield cluster


@pytest.fixture(scope="module", autouse=True)
def _logical_gpus():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CUDA_VISIBLE_DEVICES")
        patch.setenv("PYTHONPATH", str(PROJECT))
        yield


def arrive(order):
    """Note this trial's device in a file that all trials share, and return its number."""
    place = ray.get_runtime_context().get_node_id(), os.environ.get("CUDA_VISIBLE_DEVICES")
    entry = {"step": order.job.step.label, "place": place, "gpus": len(ray.get_gpu_ids())}
    entry["process"] = os.getpid()
    with lock.hold(order.out.parent / "lock", lambda: None):
        with open(order.out.parent / "arrivals", "a") as file:
            print(json.dumps(entry), file=file)
        return len(arrivals(order.out.parent))


def arrivals(folder=Path()):
    file = folder / "arrivals"
    return list(map(json.loads, file.read_text().split("\n")[:-1])) if file.exists() else []


def sweep(experiment, execute, **settings):
    return run_sweep(experiment.replace(out="out", **settings), Display(), execute=execute)


def test_trials_get_distinct_devices_and_no_slot_idles(cluster, tiny):
    def in_waves_of_three(order, log):
        """A trial ends only once all three GPUs are in use, so an idle one would stall it."""
        wave = math.ceil(arrive(order) / 3)
        wait_for(lambda: len(arrivals(order.out.parent)) >= 3 * wave, 90)
        publish_noise(order, log)

    assert sweep(tiny, in_waves_of_three, seeds=range(9)).complete
    places = [tuple(trial["place"]) for trial in arrivals()]
    assert {trial["gpus"] for trial in arrivals()} == {1}
    assert sorted(device for _, device in set(places)) == ["0", "0", "1"]
    assert all(len(set(places[start : start + 3])) == 3 for start in range(0, 18, 3))


def test_a_trials_config_holds_its_model_and_grid_point(cluster, tiny, monkeypatch):
    trials = []
    monkeypatch.setattr("xhate_ray.cluster.ray_internals.forget", trials.append)
    assert sweep(tiny, publish_noise, dropout=0.2).complete
    names = "model", "lr", "dropout", "batch_size"
    assert sorted(tuple(trial.config[name] for name in names) for trial in trials) == [
        ("tiny-xlm-roberta", lr, 0.2, 16) for lr in (1e-4, 3e-3)
    ]


def test_others_fill_the_slots_during_mlm_and_children_follow_their_parent_at_once(cluster, tiny):
    def slow_filt(order, log):
        """The filt run ends only after every step that does not need it."""
        arrive(order)
        if order.job.step.label.endswith("filt-tr"):
            wait_for(lambda: len(list(order.out.glob("finetunes/*"))) == 12, 120)
        publish_noise(order, log)

    assert sweep(tiny, slow_filt, mlm=["none", "rand", "filt"], seeds=range(3)).complete
    steps = {trial["step"]: trial for trial in arrivals()}
    assert len(steps) == len(arrivals()) == 21
    assert steps["corpus-tr"]["gpus"] == 0
    assert all("filt-tr_forum" in step for step in list(steps)[-6:])


def test_a_failure_is_not_retried_shows_its_cause_and_blocks_only_its_children(
    cluster, tiny, capsys
):
    def greedy_filt(order, log):
        arrive(order)
        if order.job.step.label.endswith("filt-tr"):
            bytearray(2**60)
        publish_noise(order, log)

    experiment = tiny.replace(mlm=["none", "rand", "filt"])
    status = sweep(experiment, greedy_filt)
    assert (status.done, len(status.failed), status.blocked, len(arrivals())) == (6, 1, 2, 7)
    code, said, _ = command(capsys, "status", "out")
    assert code == 1
    assert said.startswith("6 of 9 steps done, 0 running, 1 failed, 2 blocked")
    assert ": out of memory" in said
    assert "It blocks 2 later steps" in said
    (failed,) = [run for run in mlflow_runs("out")[1] if run.info.status == "FAILED"]
    assert failed.data.tags["error"].startswith("out of memory")

    assert sweep(experiment, publish_noise).complete
    again = next(run for run in mlflow_runs("out")[1] if run.info.run_id == failed.info.run_id)
    assert (again.info.status, again.data.tags.get("error")) == ("FINISHED", None)


def test_the_pace_between_evaluations_is_shown_and_is_no_part_of_a_curve(cluster, tiny):
    def slow_to_evaluate(order, log):
        log({"update": 3, "seconds": 2, "horizon": 40, "tokens": 500})
        folder, line = ResultsFolder(order.out), "update 3 of 40, 250 tokens/s, 2 s"
        wait_for(lambda: line in "".join(running_lines(read_status(folder))), 60)
        publish_noise(order, log)

    assert sweep(tiny, slow_to_evaluate, lr=1e-4, prune=True).complete
    client, runs = mlflow_runs("out")
    (run,) = step_runs(runs)
    assert len(client.get_metric_history(run.info.run_id, "train/loss")) == EVALUATIONS


@pytest.mark.long
def test_a_step_that_kills_every_worker_fails_in_the_end(cluster, tiny, monkeypatch):
    monkeypatch.setattr("xhate_ray.sweep.dispatch._LOSSES_WITHOUT_PROGRESS", 2)

    def crash(order, log):
        if order.job.step.lr == 1e-4:
            os._exit(1)
        publish_noise(order, log)

    status = sweep(tiny, crash)
    assert (status.done, status.failed[0].cause) == (1, "its worker died, 2 times in a row.")


def test_a_card_that_always_fails_is_set_aside_and_the_sweep_finishes(cluster, tiny, capsys):
    def bad_second_card(order, log):
        arrive(order)
        if os.environ["CUDA_VISIBLE_DEVICES"] == "1":
            raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
        wait_for(lambda: "is set aside" in (order.out / "sweep.log").read_text())
        publish_noise(order, log)

    assert sweep(tiny, bad_second_card, seeds=range(5)).complete
    (failed,) = [trial for trial in arrivals() if trial["place"][1] == "1"]
    assert len(arrivals()) == 11
    assert [trial["process"] for trial in arrivals()].count(failed["process"]) == 1
    code, said, _ = command(capsys, "status", "out")
    assert code == 0
    assert re.search(r"Set aside: GPU 1 of .*uncorrectable ECC error", said)


@pytest.mark.long
def test_a_step_that_fails_on_two_cards_is_at_fault_and_the_cards_come_back(cluster, tiny):
    def bad_first_step(order, log):
        arrive(order)
        if (order.job.step.lr, order.job.step.seed) == (1e-4, 0):
            raise RuntimeError("CUDA out of memory. Tried to allocate 90.00 GiB.")
        publish_noise(order, log)

    status = sweep(tiny, bad_first_step, seeds=range(4))
    (failed,) = status.failed
    assert failed.cause.startswith("out of memory. Raise --accumulation-steps")
    assert failed.cause.endswith("(on two cards)")
    places = [tuple(trial["place"]) for trial in arrivals() if trial["step"] == failed.label]
    assert len(places) == len(set(places)) == 2
    assert (status.done, status.set_aside) == (7, ())


@pytest.mark.long
def test_a_card_that_kills_every_process_is_set_aside(cluster, tiny):
    def crash_on_second_card(order, log):
        if os.environ["CUDA_VISIBLE_DEVICES"] == "1":
            os._exit(1)
        wait_for(lambda: "is set aside" in (order.out / "sweep.log").read_text())
        publish_noise(order, log)

    status = sweep(tiny, crash_on_second_card, seeds=range(2))
    assert status.complete
    assert re.fullmatch("GPU 1 of .*: two processes in a row died on it.", *status.set_aside)


@pytest.mark.long
def test_a_node_that_comes_late_is_used_and_its_loss_loses_nothing(cluster, tiny, tmp_path):
    def hold_until_the_node_is_gone(order, log):
        is_on_late_node = arrive(order) == 4  # That worker outlives its node by a moment.
        wait_for(lambda: (order.out.parent / "gone").exists() and not is_on_late_node)
        publish_noise(order, log)

    with ThreadPoolExecutor() as background:  # Only the main thread can start a node.
        status = background.submit(sweep, tiny, hold_until_the_node_is_gone, seeds=range(3))
        wait_for(lambda: len(arrivals()) == 3)
        node = cluster.add_node(num_cpus=1, num_gpus=1, **SMALL)
        wait_for(lambda: len(arrivals()) == 4)
        cluster.remove_node(node, allow_graceful=False)
        (tmp_path / "gone").touch()
    assert status.result().complete
    assert len(arrivals()) == 7
    assert [run.info.status for run in step_runs(mlflow_runs("out")[1])] == ["FINISHED"] * 6


@pytest.mark.long
def test_a_node_with_other_code_is_named_and_gets_no_trial(
    cluster, tiny, tmp_path, capsys, monkeypatch
):
    shutil.copytree(PROJECT / "xhate_ray", tmp_path / "old/xhate_ray")
    (tmp_path / "old/xhate_ray/leftover.py").write_text("# From an older version.")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'old'}{os.pathsep}{PROJECT}")

    def hold_until_it_is_shunned(order, log):
        arrive(order)
        wait_for(lambda: "gets no trials" in (order.out / "sweep.log").read_text())
        publish_noise(order, log)

    with ThreadPoolExecutor() as background:
        status = background.submit(sweep, tiny, hold_until_it_is_shunned, seeds=range(5))
        wait_for(lambda: len(arrivals()) == 3)
        late = cluster.add_node(num_cpus=1, num_gpus=1, **SMALL)
    try:
        assert status.result().complete
        assert late.node_id not in {trial["place"][0] for trial in arrivals()}
        with pytest.raises(XhateError, match=r"node .*: its code is \w+ and the driver's .*ray up"):
            sweep(tiny, publish_noise, seeds=9)
        code, said, _ = command(capsys, "doctor", "--device", "cpu", "--cpus-per-trial", 1)
        assert (code, said.count("FAIL  node"), said.count("ok    node")) == (1, 1, 2)
    finally:
        cluster.remove_node(late)


@pytest.mark.long
def test_gpus_that_torch_cannot_use_and_resources_that_no_node_has_are_refused(cluster, tiny):
    import torch

    with pytest.raises(XhateError, match="a trial needs a GPU and 64 CPUs, and no node has that"):
        sweep(tiny, execute, cpus_per_trial=64)
    if not torch.cuda.is_available():
        with pytest.raises(XhateError, match="no fit node has that") as refusal:
            sweep(tiny, execute)
        cards = re.findall(r"GPU (\d) of .*: torch .* cannot use it", str(refusal.value))
        assert sorted(cards) == ["0", "0", "1"]


def test_trial_sizes_follow_the_nodes(tiny):
    def node(cpus, gpus=0, gigabytes=500):
        return Node("id", "host", "10.0.0.1", cpus, gpus, gigabytes * 1e9)

    def size(*nodes, expected=False, weights=0, **settings):
        slot = slot_for(
            tiny.replace(cpus_per_trial=None, **settings), list(nodes), expected, weights
        )
        return slot.gpu, slot.cpus

    assert size(node(2)) == (False, 2)
    assert size(node(0), node(64)) == (False, 4)
    assert size(node(64, gigabytes=20)) == (False, 22)
    assert size(node(64, gigabytes=22)) == (False, 16)
    assert size(node(64, gigabytes=22), weights=303_000_000) == (False, 64)
    assert size(node(64, gigabytes=20), mlm=["none", "filt"]) == (False, 32)
    assert size(node(8), node(8, gpus=1)) == size(node(0), expected=True) == (True, 1)
    assert size(node(8, gpus=1), device="cpu") == (False, 4)
    assert Supply(workers=("10.0.0.1", "10.0.0.2")).absent([node(1)]) == ["10.0.0.2"]
