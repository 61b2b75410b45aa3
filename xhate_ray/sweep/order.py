"""What the driver sends to a worker."""

from dataclasses import dataclass
from pathlib import Path

from xhate_ray.backlog import Job
from xhate_ray.pretrained import Pretrained
from xhate_ray.steps import GpuPath


@dataclass(frozen=True)
class Slot:
    """What one trial gets."""

    gpu: bool
    cpus: int
    trials_per_gpu: int = 1


@dataclass(frozen=True)
class Expectation:
    """What every node must have in common with the driver."""

    versions: dict[str, str]
    token: Path
    """A file that the driver has just made in the results folder."""
    models: tuple[Pretrained, ...]
    corpora: tuple[str, ...]


@dataclass(frozen=True)
class Order:
    job: Job
    out: Path
    slot: Slot
    models: dict[str, Pretrained]
    keep_weights: str
    checkpoint_minutes: float
    gpu_path: GpuPath = "standard"
    accumulation_steps: int = 1
