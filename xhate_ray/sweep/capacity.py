"""The cluster's nodes, what one trial gets of them, and how many trials fit."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import yaml

from xhate_ray.experiment import Experiment
from xhate_ray.sweep.order import Slot

_MOST_USEFUL_CPUS = 4  # Beyond this, another trial does more with a core than another thread.
# XLM-R base on a CPU, in float32, and the weights of its layers.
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

    def slots(self, slot: Slot) -> int:
        by_cpus = self.cpus // slot.cpus
        return min(by_cpus, self.gpus * slot.trials_per_gpu) if slot.gpu else by_cpus


@dataclass(frozen=True)
class Supply:
    """What Ray's launcher may still bring, by the cluster file that it left on the head."""

    workers: tuple[str, ...] = ()
    """A fixed cluster's addresses."""
    scales: bool = False
    gpus: bool = False

    def absent(self, nodes: list[Node]) -> list[str]:
        present = {name for node in nodes for name in (node.address, node.host)}
        absent = [worker for worker in self.workers if worker not in present]
        # A worker may be listed under a name that Ray does not know it by.
        return absent if len(nodes) <= len(self.workers) else []


def live_nodes() -> list[Node]:
    return [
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


def supply(on_cluster: bool) -> Supply:
    launched = Path.home() / "ray_bootstrap_config.yaml"
    if not on_cluster or not launched.exists():
        return Supply()
    config: dict[str, Any] = yaml.safe_load(launched.read_text())
    if config["provider"]["type"] == "local":
        return Supply(workers=tuple(config["provider"].get("worker_ips", ())))
    kinds = [kind for kind in config["available_node_types"].values() if kind.get("max_workers")]
    return Supply(scales=bool(kinds), gpus=any(k.get("resources", {}).get("GPU") for k in kinds))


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
