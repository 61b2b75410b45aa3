"""A real Ray cluster on this machine, whose CPUs and GPUs are only numbers."""

from contextlib import chdir, contextmanager

import ray
from ray.cluster_utils import Cluster

SMALL = {"object_store_memory": 80_000_000}


@contextmanager
def joined_cluster(head_cpus, workers=()):
    """`workers` holds each one's arguments to `add_node`."""
    head = {"num_cpus": head_cpus, "include_dashboard": False, **SMALL}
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
