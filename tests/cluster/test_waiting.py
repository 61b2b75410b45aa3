"""GPUs that come late get the work, and no wait is without end. Each test has a Ray of its own."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import ray
import yaml
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.without_training import publish_noise
from tests.helpers import PROJECT, as_toml, kill, started, trial_processes, wait_for
from tests.logical_cluster import SMALL, joined_cluster
from xhate_ray import XhateError
from xhate_ray.cluster.cards import Card, Cards
from xhate_ray.schedule.display import Display
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.sweep.driver import run_sweep

pytestmark = pytest.mark.ray


@pytest.fixture
def head(monkeypatch):
    """A cluster whose head has two CPUs and no GPU."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setenv("PYTHONPATH", str(PROJECT))
    with joined_cluster(2) as cluster:
        yield cluster


@pytest.fixture
def launch():
    """Leave the note that `ray up` leaves on a head."""
    file = Path.home() / "ray_bootstrap_config.yaml"
    before = file.read_text()

    def write(minutes_ago=0, **config):
        file.write_text(yaml.safe_dump(config))
        os.utime(file, (0, time.time() - 60 * minutes_ago))

    yield write
    file.write_text(before)


def sweep(experiment, execute, **settings):
    return run_sweep(experiment.replace(out="out", **settings), Display(), execute=execute)


def said():
    return Path("out/sweep.log").read_text() if Path("out/sweep.log").exists() else ""


def test_a_sweep_waits_for_declared_workers_and_starts_nothing_on_the_head(head, launch, tiny):
    def on_a_gpu(order, log):
        assert order.slot.gpu
        publish_noise(order, log)

    launch(provider={"type": "local", "worker_ips": ["worker"]})
    with ThreadPoolExecutor() as background:  # Only the main thread can start a node.
        status = background.submit(sweep, tiny, on_a_gpu)
        wait_for(lambda: "Waiting up to 20 min for worker to install" in said())
        head.add_node(num_cpus=1, num_gpus=1, **SMALL)
    assert status.result().complete
    assert "Moving" not in said()


@pytest.mark.long
def test_late_gpus_are_all_filled_and_take_over_from_the_cpus_checkpoints(head, launch, tiny):
    def slow_on_cpus(order, log):
        staging, notes = ResultsFolder(order.out).staging(order.job.step), order.out.parent
        if not order.slot.gpu:
            with staging.publishing():
                staging.checkpoint.touch()
                time.sleep(600)
        name = f"{ray.get_gpu_ids()[0]}-{order.job.step.key}"
        (notes / f"gpu{name}").write_text(json.dumps(staging.checkpoint.exists()))
        wait_for(lambda: len({note.name[3] for note in notes.glob("gpu*")}) == 3)
        publish_noise(order, log)

    launch(minutes_ago=60, provider={"type": "local", "worker_ips": ["worker"]})
    with ThreadPoolExecutor() as background:
        status = background.submit(sweep, tiny, slow_on_cpus, seeds=range(3))
        wait_for(lambda: len(list(Path("out/work").glob("*/checkpoint*"))) == 2)
        head.add_node(num_cpus=3, num_gpus=3, **SMALL)
    assert status.result().complete
    assert "Waiting" not in said()
    assert "Moving 2 trials to the GPUs." in said()
    resumed = [json.loads(note.read_text()) for note in Path().glob("gpu*")]
    assert sorted(resumed) == [False] * 4 + [True] * 2


def test_an_autoscaler_with_no_fit_node_to_bring_ends_the_sweep(head, launch, tiny, monkeypatch):
    def offer(**resources):
        types = {"worker": {"max_workers": 4, "resources": resources}}
        launch(provider={"type": "aws"}, available_node_types=types)

    offer(CPU=4)
    with pytest.raises(XhateError, match="a GPU and 1 CPU, and no node has that, or can be"):
        sweep(tiny, publish_noise, device="gpu")
    offer(CPU=4, GPU=1)
    with pytest.raises(XhateError, match="a GPU and 8 CPUs, and no node has that, or can be"):
        sweep(tiny, publish_noise, cpus_per_trial=8)
    monkeypatch.setattr("xhate_ray.cluster.fleet.PATIENCE_SECONDS", 3)
    with pytest.raises(XhateError, match=r"none has been free for \d+ s"):
        sweep(tiny, publish_noise)


@pytest.mark.long
def test_a_sweep_ends_when_its_private_rays_node_has_died(tiny, tmp_path):
    file = as_toml(tiny, tmp_path / "e.toml", out="out", max_evaluations=9999, patience=9999)
    with started("-m", "xhate_ray", "run", file, log=tmp_path / "log") as driver:
        wait_for(lambda: trial_processes(driver))
        kill([child for child in driver.children() if child.name() == "raylet"])
        assert driver.wait(180) == 2
    log = (tmp_path / "log").read_text()
    assert "Ray has died on this machine" in log
    assert "Traceback" not in log


@given(st.lists(st.tuples(st.sampled_from("012"), st.sampled_from(["a", "b", None]))))
def test_blaming_a_step_frees_the_cards_that_only_it_accused(faults):
    cards, first_accuser = Cards(), {}
    for index, step in faults:
        cards.set_aside(Card("node", "host", index), "cause", step)
        first_accuser.setdefault(index, step)
    cards.blame("a")
    expected = {index for index, step in first_accuser.items() if step != "a"}
    assert {card.index for card in cards.aside} == expected


def test_a_card_comes_back_after_its_rest_and_is_shown_until_it_finishes_a_step(monkeypatch):
    monkeypatch.setattr("xhate_ray.cluster.cards._FIRST_REST_SECONDS", 0)
    cards, card = Cards(), Card("node", "host", "0")
    cards.set_aside(card, "another program holds its memory.")
    assert (cards.aside, list(cards.causes)) == (set(), [card])
    cards.note_success(card)
    assert not cards.causes
