"""The cluster's nodes, what one trial gets of them, and how many trials fit."""

import math
import time
from dataclasses import dataclass

import ray

from xhate_ray.cluster import ray_internals
from xhate_ray.errors import XhateError
from xhate_ray.schedule.queue import Slot
from xhate_ray.spec.experiment import Experiment

_MOST_USEFUL_CPUS = 4  # Beyond this, another trial does more with a core than another thread.
# The memory that XLM-R base needs on a CPU in float32, and its number of non-embedding weights.
_BYTES_TO_FINE_TUNE, _BYTES_TO_ADAPT, _BASE_WEIGHTS = 5.5e9, 7.5e9, 87e6


@dataclass(frozen=True)
class Node:
    id: str
    host: str
    address: str
    cpus: int
    gpus: int
    memory: float

    @property
    def name(self) -> str:
        return f"{self.host} ({self.address})"

    def slots(self, slot: Slot, cards_aside: int = 0) -> int:
        by_cpus = self.cpus // slot.cpus
        if not slot.gpu:
            return by_cpus
        held = cards_aside * slot.trials_per_gpu
        return max(0, min(by_cpus, self.gpus * slot.trials_per_gpu) - held)


@dataclass(frozen=True)
class Supply:
    """The nodes that Ray's launcher may still add, according to the cluster file on the head."""

    workers: tuple[str, ...] = ()
    """The workers' addresses, in a cluster of fixed machines."""
    node_types: tuple[dict[str, float], ...] = ()
    """The resources of each type of node that an autoscaler may start."""
    launched: float = 0.0
    """The time of the last `ray up`."""

    @property
    def scales(self) -> bool:
        return bool(self.node_types)

    @property
    def gpus(self) -> bool:
        return any(resources.get("GPU") for resources in self.node_types)

    def can_bring(self, slot: Slot) -> bool:
        """Return whether the autoscaler can start a node for this slot. Unstated resources fit."""
        return any(
            resources.get("CPU", slot.cpus) >= slot.cpus
            and (not slot.gpu or not resources or resources.get("GPU"))
            for resources in self.node_types
        )

    def absent(self, nodes: list[Node]) -> list[str]:
        present = {name for node in nodes for name in (node.address, node.host)}
        absent = [worker for worker in self.workers if worker not in present]
        # A worker may be listed under a name that Ray does not know it by.
        return absent if len(nodes) <= len(self.workers) else []


def live_nodes() -> list[Node]:
    nodes = [
        Node(
            id=node["NodeID"],
            host=node["NodeManagerHostname"],
            address=node["NodeManagerAddress"],
            cpus=int(node["Resources"].get("CPU", 0)),
            gpus=int(node["Resources"].get("GPU", 0)),
            memory=node["Resources"].get("memory", 0),
        )
        for node in ray.nodes()
        if node["Alive"]
    ]
    if ray.get_runtime_context().get_node_id() not in {node.id for node in nodes}:
        raise XhateError(
            "Ray has died on this machine, perhaps for lack of memory. "
            "Finished steps and checkpoints are kept: run the same command again."
        )
    return nodes


def supply(on_cluster: bool) -> Supply:
    launch = ray_internals.own_launch() if on_cluster else None
    if not launch:
        return Supply()
    config, launched = launch[0], min(launch[1], time.time())
    if config["provider"]["type"] == "local":
        return Supply(workers=tuple(config["provider"].get("worker_ips", ())), launched=launched)
    kinds = [kind for kind in config["available_node_types"].values() if kind.get("max_workers")]
    return Supply(node_types=tuple(k.get("resources", {}) for k in kinds), launched=launched)


def slot_for(
    experiment: Experiment, nodes: list[Node], gpus_expected: bool, layer_weights: int = 0
) -> Slot:
    has_gpus = gpus_expected or any(node.gpus for node in nodes)
    if experiment.device == "gpu" or (experiment.device == "auto" and has_gpus):
        return Slot(True, experiment.cpus_per_trial or 1, experiment.trials_per_gpu)
    working = [node for node in nodes if node.cpus]
    fewest = min((node.cpus for node in working), default=1)
    needed = _BYTES_TO_FINE_TUNE if set(experiment.mlm) == {"none"} else _BYTES_TO_ADAPT
    needed *= max(1, layer_weights / _BASE_WEIGHTS)
    for_memory = (math.ceil(node.cpus / max(1, node.memory // needed)) for node in working)
    default = min(fewest, max([_MOST_USEFUL_CPUS, *for_memory]))
    return Slot(gpu=False, cpus=experiment.cpus_per_trial or default)
