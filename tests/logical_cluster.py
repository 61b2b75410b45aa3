"""A real Ray cluster on this machine, whose CPUs and GPUs are only numbers.

Its workers import this module, so it imports little.
"""

import json
import os
import signal
import sys
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest
import ray
from ray.cluster_utils import Cluster

from xhate_ray.store import lock

SMALL = {"object_store_memory": 80_000_000, "include_log_monitor": False}


@contextmanager
def joined_cluster(head_cpus, workers=()):
    """`workers` holds each one's arguments to `add_node`."""
    head = {"num_cpus": head_cpus, "include_dashboard": False, "no_monitor": True, **SMALL}
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CUDA_VISIBLE_DEVICES")
        patch.delenv("GOMP_SPINCOUNT", raising=False)  # `ray start` would not have it.
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
        cluster = Cluster(True, head_node_args=head)
        try:
            for worker in workers:
                cluster.add_node(**worker, **SMALL)
            with chdir("/"):  # Ray puts the driver's folder first on every worker's import path.
                ray.init(cluster.address, log_to_driver=False)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


def arrive(order):
    """Note this trial's device in a file that all trials share, and return its number."""
    place = ray.get_runtime_context().get_node_id(), os.environ.get("CUDA_VISIBLE_DEVICES")
    entry = {"step": order.job.step.label, "place": place, "gpus": len(ray.get_gpu_ids())}
    entry["process"] = os.getpid()
    entry["spins"] = None if "torch" in sys.modules else os.environ.get("GOMP_SPINCOUNT")
    with lock.hold(order.out.parent / "lock", lambda: None):
        with open(order.out.parent / "arrivals", "a") as file:
            print(json.dumps(entry), file=file)
        return len(arrivals(order.out.parent))


def arrivals(folder=Path()):
    file = folder / "arrivals"
    return list(map(json.loads, file.read_text().split("\n")[:-1])) if file.exists() else []


class FreezesFirstWorker:
    """It does as `execute`, but the first worker to receive it stops for ever as it unpacks it."""

    def __init__(self, execute, marker):
        self.execute, self.marker, self.driver = execute, marker, os.getpid()

    def __setstate__(self, state):
        vars(self).update(state)
        if os.getpid() != self.driver and not self.marker.exists():
            self.marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGSTOP)

    def __call__(self, order, log):
        self.execute(order, log)
