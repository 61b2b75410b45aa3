"""Where a trial runs, and the Accelerator that it runs under."""

import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.tracking import GeneralTracker

from xhate_ray.process import memory
from xhate_ray.process.environment import environment
from xhate_ray.steps import Precision
from xhate_ray.training.precision import resolved, set_gpu_defaults

Log = Callable[[dict[str, float]], None]

# What Slurm, MPI, torchrun or `accelerate launch` leave in the environment of a Ray node.
_LAUNCHERS_VARIABLES = (
    *("ACCELERATE_", "LOCAL_RANK", "WORLD_SIZE"),
    *("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE"),
)


@dataclass(frozen=True)
class Hardware:
    gpu: bool = False
    threads: int = 1
    accumulation_steps: int = 1
    """The number of parts that a batch is split into, so that it fits in memory."""

    def precision(self, asked: Precision) -> str:
        return resolved(asked, self.gpu)

    def describe(self) -> str:
        if self.gpu:
            return torch.cuda.get_device_name()
        return f"{platform.machine()} CPU, {self.threads} threads"


class _Relay(GeneralTracker):  # type: ignore[misc]
    """A tracker that hands logged values to the caller, since a worker never talks to MLflow."""

    name = "relay"
    requires_logging_directory = False

    def __init__(self, log: Log) -> None:
        self.tracker = log

    def log(self, values: dict[str, float], step: int | None = None, **kwargs: Any) -> None:
        self.tracker(values)


@contextmanager
def accelerate(hardware: Hardware, precision: Precision, log: Log) -> Iterator[Accelerator]:
    """Yield a new Accelerator that is independent of what this process has trained before."""
    torch.set_num_threads(hardware.threads)
    memory.keep_within_trial()
    # Otherwise Accelerate refuses a change of precision.
    AcceleratorState._reset_state(reset_partial_state=True)
    if hardware.gpu:
        set_gpu_defaults()
    # Hide launchers' variables, or Accelerate would await other ranks or override arguments.
    hidden = {name: None for name in os.environ if name.startswith(_LAUNCHERS_VARIABLES)}
    with environment(hidden):
        accelerator = Accelerator(
            cpu=not hardware.gpu,
            mixed_precision="bf16" if hardware.precision(precision) == "bf16" else "no",
            gradient_accumulation_steps=hardware.accumulation_steps,
            log_with=_Relay(log),
        )
    accelerator.init_trackers("xhate-ray")
    try:
        yield accelerator
    finally:
        accelerator.free_memory()
        memory.end_trial()
