"""The state of an unfinished run, in one safetensors file: no pickle, and never half written."""

import json
import logging
import time
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from xhate_ray.files import replacing, shared_disk
from xhate_ray.models.writing import save_tensors
from xhate_ray.pretrained.model_files import short_cause
from xhate_ray.process import heartbeat
from xhate_ray.training.replay import Replays

Weights = dict[str, Tensor]
REMAKE = "Restore it from a copy, or move it aside and run the sweep again to have it made anew."


_log = logging.getLogger(__name__)


@dataclass
class Progress:
    updates: int = 0
    tokens: int = 0
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)
    """The learning curve, with one point for each evaluation."""
    losses: list[dict[str, float]] = field(default_factory=list)
    """These points hold the training loss between evaluations."""

    @property
    def points(self) -> list[dict[str, float]]:
        return sorted(self.curve + self.losses, key=lambda point: point["update"])


@dataclass
class State:
    """Everything that a run needs to resume. Random state follows from the update's number."""

    model: nn.Module
    optimizer: torch.optim.Optimizer
    lr: float
    loss_sum: Tensor
    """The sum of the training losses since the last point."""
    replays: Replays | None = None
    best: Weights = field(default_factory=dict)
    progress: Progress = field(default_factory=Progress)

    def restart(self, lr: float) -> None:
        """Reset the optimiser and progress, but not the weights. Tensors keep their addresses."""
        for moments in self.optimizer.state.values():
            for value in moments.values():
                value.zero_()
        self.optimizer.zero_grad(set_to_none=False)
        self.loss_sum.zero_()
        self.lr, self.best, self.progress = lr, {}, Progress()

    def scale_rate(self, share: float) -> None:
        for group in self.optimizer.param_groups:
            rate = (group["own_lr"] or self.lr) * share
            # A CUDA graph reads it by address, so change it in place.
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(rate)
            else:
                group["lr"] = rate

    def release(self) -> None:
        """Free the gradients, Adam's state and the best weights, which predicting does not need."""
        self.optimizer.zero_grad(set_to_none=True)
        self.optimizer.state.clear()
        self.best, self.replays = {}, None


def trainable(model: nn.Module) -> dict[str, nn.Parameter]:
    """Return the trainable parameters. Unlike `state_dict`, this lists a tied weight once."""
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def weights_of(model: nn.Module) -> Weights:
    """Return the trainable weights, uncopied. Frozen ones can be read from the start checkpoint."""
    return {name: weight.detach() for name, weight in trainable(model).items()}


def load_weights(model: nn.Module, weights: Weights) -> None:
    for name, parameter in weights_of(model).items():
        parameter.copy_(weights[name])


def misfit(model: nn.Module, weights: Weights) -> str | None:
    """Return the name of a trainable weight that `weights` lacks or has in another shape."""
    for name, parameter in trainable(model).items():
        if name not in weights or weights[name].shape != parameter.shape:
            return name
    return None


class Checkpoints:
    """A run's checkpoint file, from which it can resume on any device and in any precision."""

    def __init__(self, path: Path | None = None, every_seconds: float = 600) -> None:
        self._path = path
        self._every_seconds = every_seconds
        self._saved_at = time.monotonic()

    def due(self) -> bool:
        return self._path is not None and time.monotonic() - self._saved_at >= self._every_seconds

    def save(self, state: State) -> None:
        assert self._path
        groups = {"model": weights_of(state.model), "best": state.best}
        groups |= {f"adam/{i}": adam for i, adam in state.optimizer.state_dict()["state"].items()}
        groups["loss"] = {"sum": state.loss_sum}
        tensors = {f"{g}/{name}": value.cpu() for g in groups for name, value in groups[g].items()}
        # Non-finite values, as from a faulty GPU, must not reach the step's next attempt.
        if all(value.sum().isfinite() for value in tensors.values()):
            progress = json.dumps(asdict(state.progress))
            metadata = {"progress": progress, "crc32": _checksum(tensors, progress)}
            with replacing(self._path) as partial:
                save_tensors(tensors, partial, metadata)
        self._saved_at = time.monotonic()

    def restore(self, state: State) -> None:
        """Load the checkpoint, if any. A damaged one is skipped: a restart ends the same way."""
        if self._path is None or not shared_disk.exists(self._path):
            return
        shared_disk.refresh(self._path)  # Another host may have replaced the file.
        try:
            with heartbeat.transfer(self._path.stat().st_size):
                progress, groups = _read(self._path, state.model)
        except (OSError, SafetensorError, ValueError, LookupError, TypeError) as error:
            _log.warning(
                "%s is damaged (%s). The step starts over.", self._path, short_cause(error)
            )
            return
        load_weights(state.model, groups.pop("model"))
        state.loss_sum.copy_(groups.pop("loss")["sum"])
        device = state.loss_sum.device
        state.best = {name: value.to(device) for name, value in groups.pop("best").items()}
        state.progress = progress
        adam = {int(group.removeprefix("adam/")): values for group, values in groups.items()}
        state.optimizer.load_state_dict(state.optimizer.state_dict() | {"state": adam})
        if state.replays:  # Its graphs point to the tensors that have just been replaced.
            state.replays.clear()


def _read(path: Path, model: nn.Module) -> tuple[Progress, dict[str, Weights]]:
    file: Any = safe_open(path, "pt")
    with file:
        metadata = file.metadata() or {}
        # Copies, so that no tensor keeps the file mapped after it is replaced.
        tensors = {key: file.get_tensor(key).clone() for key in file.offset_keys()}
    if "crc32" in metadata and metadata["crc32"] != _checksum(tensors, metadata["progress"]):
        raise ValueError("its checksum differs")
    groups: dict[str, Weights] = {"model": {}, "best": {}}
    for key, value in tensors.items():
        group, _, name = key.rpartition("/")
        groups.setdefault(group, {})[name] = value
    if name_of_misfit := misfit(model, groups["model"]):
        raise ValueError(f"it lacks {name_of_misfit}")
    return Progress(**json.loads(metadata["progress"])), groups


def _checksum(tensors: Weights, progress: str) -> str:
    """Return a CRC-32. safetensors itself detects a truncated file, but not corrupt contents."""
    checksum = zlib.crc32(progress.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(name.encode(), checksum)
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return str(checksum)
