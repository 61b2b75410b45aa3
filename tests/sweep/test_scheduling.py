"""A real Ray cluster of several nodes with logical GPUs. Most trials here skip the training."""

import math
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import ray

from benchmarks.without_training import publish_noise
from tests.helpers import PROJECT, command, mlflow_runs, step_runs
from tests.logical_cluster import SMALL, FreezesFirstWorker, arrivals, arrive, joined_cluster
from tests.processes import wait_for
from tests.sweeps import hurry_while_frozen, settled, sweep
from xhate_ray import XhateError
from xhate_ray.cluster import checks
from xhate_ray.cluster.fleet import Fleet
from xhate_ray.process import threads
from xhate_ray.schedule.display import Display
from xhate_ray.sweep.dispatch import Dispatcher
from xhate_ray.sweep.tuning import run_trials
from xhate_ray.tracking.mirror import Mirror
from xhate_ray.worker import execute

pytestmark = pytest.mark.ray

# Each trial that runs at once needs a worker, which takes seconds to start.
ON_TWO_CARDS, ONE_AT_A_TIME = {"cpus_per_trial": 2}, {"cpus_per_trial": 3}


@pytest.fixture(scope="module")
def cluster():
    with joined_cluster(
        0, [{"num_cpus": 4, "num_gpus": 2}, {"num_cpus": 1, "num_gpus": 1}]
    ) as cluster:
        yield cluster


def trials(experiment, execute, **settings):
    """Run a sweep's trials through Tune, without its checks, its report or MLflow."""
    preparation, display = settled(experiment, out="out", **settings), Display()
    folder = preparation.folder
    display.log = folder.log
    folder.log.touch()
    fleet = Fleet(preparation.experiment, [], ray.get_runtime_context().gcs_address, display)
    dispatcher = Dispatcher(preparation, fleet, Mirror(folder, print), display)
    with checks.expecting(folder.path, [], []) as expected:
        run_trials(dispatcher, expected, execute)
    return dispatcher.stopped()


def test_trials_get_their_config_and_distinct_devices_and_no_slot_idles(cluster, tiny, monkeypatch):
    def in_waves_of_three(order, log):
        """A trial ends only once all three GPUs are in use, so an idle one would stall it."""
        wave = math.ceil(arrive(order) / 3)
        wait_for(lambda: len(arrivals(order.out.parent)) >= 3 * wave, 90)
        publish_noise(order, log)

    ended = []
    monkeypatch.setattr("xhate_ray.cluster.ray_internals.forget", ended.append)
    assert trials(tiny, in_waves_of_three, seeds=range(9), dropout=0.2).complete
    names = "model", "lr", "dropout", "batch_size"
    assert sorted(tuple(trial.config[name] for name in names) for trial in ended) == [
        ("tiny-xlm-roberta", lr, 0.2, 16) for lr in (1e-4, 3e-3) for _ in range(9)
    ]
    places = [tuple(trial["place"]) for trial in arrivals()]
    assert {trial["gpus"] for trial in arrivals()} == {1}
    assert {trial["spins"] for trial in arrivals()} == {str(threads.SPINS)}, "set before torch"
    assert sorted(device for _, device in set(places)) == ["0", "0", "1"]
    assert all(len(set(places[start : start + 3])) == 3 for start in range(0, 18, 3))


def test_a_failure_is_not_retried_shows_its_cause_and_blocks_only_its_children(
    cluster, tiny, capsys
):
    def greedy_filt(order, log):
        arrive(order)
        if order.job.step.label.endswith("filt-tr"):
            bytearray(2**60)
        publish_noise(order, log)

    experiment = tiny.replace(mlm=["none", "rand", "filt"], **ONE_AT_A_TIME)
    status = sweep(experiment, greedy_filt)
    assert (status.done, len(status.failed), status.blocked, len(arrivals())) == (6, 1, 2, 7)
    assert [trial["step"] for trial in arrivals() if not trial["gpus"]] == ["corpus-tr"]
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


def test_a_card_that_always_fails_is_set_aside_and_the_sweep_finishes(cluster, tiny, capsys):
    def bad_second_card(order, log):
        arrive(order)
        if os.environ["CUDA_VISIBLE_DEVICES"] == "1":
            raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
        wait_for(lambda: "is set aside" in (order.out / "sweep.log").read_text())
        publish_noise(order, log)

    assert trials(tiny, bad_second_card, seeds=range(5), **ON_TWO_CARDS).complete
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

    status = trials(tiny, bad_first_step, seeds=range(4), **ON_TWO_CARDS)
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

    status = trials(tiny, crash_on_second_card, seeds=range(2), **ON_TWO_CARDS)
    assert status.complete
    assert re.fullmatch("GPU 1 of .*: two processes in a row died on it.", *status.set_aside)


def test_a_worker_that_hangs_while_it_starts_is_replaced(cluster, tiny, tmp_path, monkeypatch):
    frozen = tmp_path / "frozen"
    hurry_while_frozen(monkeypatch, frozen)
    assert trials(tiny, FreezesFirstWorker(publish_noise, frozen), lr=1e-4).complete
    assert (tmp_path / "out/sweep.log").read_text().count("no sign of life for 31 min") == 1
    wait_for(lambda: not psutil.pid_exists(int(frozen.read_text())), 30)


def test_a_node_that_comes_late_is_used_and_its_loss_loses_nothing(cluster, tiny, tmp_path):
    def hold_until_the_node_is_gone(order, log):
        is_on_late_node = arrive(order) == 2  # That worker outlives its node by a moment.
        wait_for(lambda: (order.out.parent / "gone").exists() and not is_on_late_node)
        publish_noise(order, log)

    experiment = tiny.replace(seeds=range(3), **ONE_AT_A_TIME)
    with ThreadPoolExecutor() as background:  # Only the main thread can start a node.
        status = background.submit(sweep, experiment, hold_until_the_node_is_gone)
        wait_for(arrivals)
        node = cluster.add_node(num_cpus=3, num_gpus=1, **SMALL)
        wait_for(lambda: len(arrivals()) == 2)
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

    experiment = tiny.replace(seeds=range(5), **ONE_AT_A_TIME)
    with ThreadPoolExecutor() as background:
        status = background.submit(trials, experiment, hold_until_it_is_shunned)
        wait_for(arrivals)
        late = cluster.add_node(num_cpus=3, num_gpus=1, **SMALL)
    try:
        assert status.result().complete
        assert late.node_id not in {trial["place"][0] for trial in arrivals()}
        with pytest.raises(XhateError, match=r"node .*: its code is \w+ and the driver's .*ray up"):
            sweep(tiny, publish_noise, seeds=9)
        code, said, _ = command(capsys, "doctor", "--device", "cpu", "--cpus-per-trial", 1)
        assert (code, said.count("FAIL  node"), said.count("ok    node")) == (1, 1, 2)
    finally:
        cluster.remove_node(late)


def test_gpus_that_torch_cannot_use_and_resources_that_no_node_has_are_refused(cluster, tiny):
    import torch

    with pytest.raises(XhateError, match="a trial needs a GPU and 64 CPUs, and no node has that"):
        sweep(tiny, execute, cpus_per_trial=64)
    if not torch.cuda.is_available():
        with pytest.raises(XhateError, match="no fit node has that") as refusal:
            sweep(tiny, execute)
        cards = re.findall(r"GPU (\d) of .*: torch .* cannot use it", str(refusal.value))
        assert sorted(cards) == ["0", "0", "1"]
