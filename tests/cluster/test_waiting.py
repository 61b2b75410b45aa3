"""GPUs that come late get the work, and no wait is without end."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import ray
import yaml

from benchmarks.without_training import publish_noise
from tests.logical_cluster import SMALL, joined_cluster
from tests.processes import wait_for
from tests.sweeps import sweep
from xhate_ray import XhateError
from xhate_ray.cluster.capacity import live_nodes
from xhate_ray.store.folder import ResultsFolder

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def cluster():
    with joined_cluster(2) as cluster:
        yield cluster


@pytest.fixture
def head(cluster):
    """A cluster whose only node, the head, has two CPUs and no GPU."""
    yield cluster
    for node in list(cluster.worker_nodes):
        cluster.remove_node(node, allow_graceful=False)
    wait_for(lambda: len(live_nodes()) == 1)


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


def test_a_sweep_ends_if_an_autoscaler_brings_no_node(head, launch, tiny, monkeypatch):
    types = {"worker": {"max_workers": 4, "resources": {"CPU": 4, "GPU": 1}}}
    launch(provider={"type": "aws"}, available_node_types=types)
    monkeypatch.setattr("xhate_ray.cluster.fleet.PATIENCE_SECONDS", 3)
    with pytest.raises(XhateError, match=r"none has been free for \d+ s"):
        sweep(tiny, publish_noise)
