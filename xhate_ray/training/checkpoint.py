"""The state of an unfinished run, in one safetensors file: no pickle, and never half written."""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from xhate_ray.files import replacing
from xhate_ray.training.replay import Replays

Weights = dict[str, Tensor]


@dataclass
class Progress:
    updates: int = 0
    tokens: int = 0
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)
    """One point for each evaluation."""


@dataclass
class State:
    """All that a run needs to go on. Random numbers are not in it: they follow from the update."""

    model: nn.Module
    optimizer: torch.optim.Optimizer
    lr: float
    loss_sum: Tensor
    """Since the last evaluation."""
    replays: Replays | None = None
    best: Weights = field(default_factory=dict)
    progress: Progress = field(default_factory=Progress)

    def restart(self, lr: float) -> None:
        """As before the first update, but for the weights. Every tensor keeps its address."""
        for moments in self.optimizer.state.values():
            for value in moments.values():
                value.zero_()
        self.optimizer.zero_grad(set_to_none=False)
        self.loss_sum.zero_()
        self.lr, self.best, self.progress = lr, {}, Progress()

    def scale_rate(self, share: float) -> None:
        group = self.optimizer.param_groups[0]
        if isinstance(group["lr"], Tensor):  # A graph knows its address.
            group["lr"].fill_(self.lr * share)
        else:
            group["lr"] = self.lr * share

    def release(self) -> None:
        """Four times the model's size, and predicting needs none of it."""
        self.optimizer.zero_grad(set_to_none=True)
        self.optimizer.state.clear()
        self.best, self.replays = {}, None


def trainable(model: nn.Module) -> dict[str, nn.Parameter]:
    """Unlike `state_dict`, this lists a tied weight once."""
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def weights_of(model: nn.Module) -> Weights:
    """The live values. Frozen weights are never stored: the start checkpoint has them."""
    return {name: weight.detach() for name, weight in trainable(model).items()}


def load_weights(model: nn.Module, weights: Weights) -> None:
    for name, parameter in weights_of(model).items():
        parameter.copy_(weights[name])


class Checkpoints:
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
        tensors = {f"{g}/{name}": value for g in groups for name, value in groups[g].items()}
        with replacing(self._path) as partial:
            metadata = {"progress": json.dumps(asdict(state.progress))}
            save_file(tensors | {"loss/sum": state.loss_sum}, partial, metadata)
        self._saved_at = time.monotonic()

    def restore(self, state: State) -> None:
        if self._path is None or not self._path.exists():
            return
        groups: dict[str, Weights] = {"best": {}}
        file: Any = safe_open(self._path, "pt", device=str(state.loss_sum.device))
        with file:
            state.progress = Progress(**json.loads(file.metadata()["progress"]))
            for key in file.offset_keys():
                group, _, name = key.rpartition("/")
                # A copy, so that no tensor keeps the file mapped after it is replaced.
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        load_weights(state.model, groups.pop("model"))
        state.best, state.loss_sum = groups.pop("best"), groups.pop("loss")["sum"]
        adam = {int(group.removeprefix("adam/")): values for group, values in groups.items()}
        state.optimizer.load_state_dict(state.optimizer.state_dict() | {"state": adam})
        if state.replays:  # Its graphs point to the tensors that have just been replaced.
            state.replays.clear()
