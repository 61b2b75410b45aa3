"""The one training loop: update, evaluate, stop. Fine-tuning and MLM differ only in their task."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from xhate_ray.errors import XhateError
from xhate_ray.models.pack import Batch
from xhate_ray.process import heartbeat, memory
from xhate_ray.steps import GpuPath
from xhate_ray.training.checkpoint import (
    Checkpoints,
    Progress,
    State,
    load_weights,
    trainable,
    weights_of,
)
from xhate_ray.training.replay import Replays

_UPDATES_BETWEEN_TRIMS = 100
_SILENT_SECONDS_AT_MOST = 30  # On a CPU, evaluations can be an hour apart.


class Task(Protocol):
    def batch(self, update: int) -> Batch:
        """Return the batch for this update number, which is the same in a resumed run."""

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """Return the mean loss over the batch's targets."""

    def evaluate(self, model: nn.Module) -> dict[str, float]:
        """Return the model's scores on held-out data."""


@dataclass(frozen=True)
class Schedule:
    seed: int
    eval_every: int
    max_updates: int
    select_by: str | None = None
    """The name of the score by which the best state is kept. If None, the last state is kept."""
    patience: int | None = None
    """Stop after this many evaluations in a row without a better score."""
    evaluate_first: bool = False
    warmup_updates: int = 0
    decay: bool = False

    @property
    def loss_every(self) -> int:
        """The loss is read after so many updates. Each reading makes the host wait for a GPU."""
        return max(10, self.max_updates // 100)

    def share_of_rate(self, update: int) -> float:
        """Return the learning rate's factor for an update, counted from 0. It is never zero."""
        if update < self.warmup_updates:
            return (update + 1) / self.warmup_updates
        left, after_warmup = self.max_updates - update, self.max_updates - self.warmup_updates
        return left / after_warmup if self.decay else 1.0

    def best(self, curve: list[dict[str, float]]) -> dict[str, float]:
        """Return the evaluation whose state is kept. In a tie, the earliest wins."""
        score = self.select_by
        return max(curve, key=lambda point: point[score]) if score else curve[-1]

    def horizon(self, curve: list[dict[str, float]]) -> int:
        """Return the update at which training ends, unless a better score comes first."""
        if self.patience is None:
            return self.max_updates
        best = int(self.best(curve)["update"]) if curve else self.eval_every
        return min(self.max_updates, best + self.patience * self.eval_every)


@dataclass(frozen=True)
class Outcome:
    progress: Progress
    best: dict[str, float]
    stop_reason: str
    """One of `patience`, `limit` (the last update allowed) and `diverged` (a non-finite loss)."""
    gpu_path: GpuPath


def start(
    accelerator: Accelerator,
    model: nn.Module,
    lr: float,
    replays: Replays | None = None,
    own_rates: Mapping[str, float] = {},
) -> State:
    """Put the model on its device, with the paper's optimiser.

    `own_rates` gives some of the model's submodules, by name, a learning rate of their own.
    """
    model, device = accelerator.prepare(model.train()), accelerator.device
    if device.type == "cpu":
        _keep_embedding_gradients(model)
    groups: dict[float | None, dict[str, Any]] = {}
    for name, weight in trainable(model).items():
        own = own_rates.get(name.partition(".")[0])
        groups.setdefault(own, {"params": [], "own_lr": own})["params"].append(weight)
    for own, group in groups.items():  # CUDA graphs would fix a float, so each has its own tensor.
        group["lr"] = torch.tensor(own or lr, device=device) if replays else own or lr
    optimizer = torch.optim.Adam(
        list(groups.values()),
        eps=1e-8,
        fused=True,
        capturable=replays is not None and device.type == "cuda",
    )
    return State(model, accelerator.prepare(optimizer), lr, torch.zeros((), device=device), replays)


def _keep_embedding_gradients(model: nn.Module) -> None:
    """Keep one gradient for each embedding table, to which each batch adds only its own rows."""
    for module in model.modules():
        if isinstance(module, nn.Embedding) and module.weight.requires_grad:
            module.sparse = True
            module.weight.grad = torch.zeros_like(module.weight)


def update(accelerator: Accelerator, state: State, task: Task, seed: int) -> None:
    """Take one optimiser step on one batch, split over the accelerator's accumulation steps."""
    progress = state.progress
    # Dropout follows from the seed and the update alone, so a resumed run repeats it exactly.
    own_seed = int(np.random.SeedSequence([seed, progress.updates]).generate_state(1)[0])
    if accelerator.device.type == "cpu":  # Seeding each kind of absent device takes a millisecond.
        torch.default_generator.manual_seed(own_seed)
    else:
        torch.manual_seed(own_seed)

    def learn(batch: Batch) -> None:
        steps = accelerator.gradient_accumulation_steps
        for part, share in batch.split(steps):
            loss = task.loss(state.model, part) * share
            # Accelerate divides by `steps`; `share` has weighted it.
            accelerator.backward(loss * steps)
            state.loss_sum += loss.detach()  # Reading it here would make the host wait for a GPU.
        accelerator.clip_grad_norm_(state.model.parameters(), 1.0)
        state.optimizer.step()
        state.optimizer.zero_grad(set_to_none=False)

    batch = task.batch(progress.updates)
    if not state.model.training:
        state.model.train()
    if state.replays:
        state.replays.run(learn, batch)
    else:
        learn(batch)
    progress.updates += 1
    progress.tokens += len(batch.pack.ids)


def _take_mean_loss(state: State) -> float:
    """Return the mean loss since the last point, and start a new sum."""
    since = max((point["update"] for point in state.progress.points), default=0)
    loss = state.loss_sum.item() / (state.progress.updates - since)
    state.loss_sum.zero_()
    return loss


def _keep_as_best(state: State) -> None:
    for name, value in weights_of(state.model).items():
        if name in state.best:
            state.best[name].copy_(value)
        else:
            state.best[name] = value.clone()


def train(
    accelerator: Accelerator,
    state: State,
    task: Task,
    schedule: Schedule,
    checkpoints: Checkpoints,
) -> Outcome:
    """Train the model in place, from the checkpoint if there is one, and leave it at its best."""
    checkpoints.restore(state)
    progress, curve = state.progress, state.progress.curve
    began, logged_at = time.monotonic() - progress.seconds, time.monotonic()

    def evaluate(training: dict[str, float]) -> None:
        with torch.no_grad():
            scores = task.evaluate(state.model.eval())
        progress.seconds = time.monotonic() - began
        curve.append({"update": progress.updates, "seconds": progress.seconds} | training | scores)
        if schedule.select_by and schedule.best(curve) is curve[-1]:
            _keep_as_best(state)
        log(curve[-1])

    def log(point: dict[str, float]) -> None:
        nonlocal logged_at
        pace = {"horizon": schedule.horizon(curve), "tokens": progress.tokens}
        accelerator.log(point | pace, step=int(point["update"]))
        logged_at = time.monotonic()

    # The earlier attempt may have died before these reached the driver.
    for point in progress.points:
        log(point)
    if schedule.evaluate_first and not curve:
        evaluate({})
    diverged = False
    heartbeat.forget_pace()
    while progress.updates < (horizon := schedule.horizon(curve)):
        state.scale_rate(schedule.share_of_rate(progress.updates))
        update(accelerator, state, task, schedule.seed)
        heartbeat.beat()
        evaluates = progress.updates % schedule.eval_every == 0 or progress.updates == horizon
        if evaluates or progress.updates % schedule.loss_every == 0:
            loss = {"train/loss": _take_mean_loss(state)}
            if diverged := not math.isfinite(loss["train/loss"]):
                break
            if evaluates:
                evaluate(loss)
            else:
                at = {"update": progress.updates, "seconds": time.monotonic() - began}
                progress.losses.append(at | loss)
                log(progress.losses[-1])
        elif time.monotonic() - logged_at >= _SILENT_SECONDS_AT_MOST:
            log({"update": progress.updates, "seconds": time.monotonic() - began})
        if progress.updates % _UPDATES_BETWEEN_TRIMS == 0 and accelerator.device.type == "cpu":
            memory.give_back()
        if checkpoints.due():
            progress.seconds = time.monotonic() - began
            checkpoints.save(state)

    if state.best:
        load_weights(state.model, state.best)
    elif diverged:
        raise XhateError(
            f"the loss was no longer a number by update {progress.updates}. "
            "Try a lower learning rate."
        )
    if diverged:
        reason = "diverged"
    elif progress.updates == schedule.max_updates:
        reason = "limit"
    else:
        reason = "patience"
    path = state.replays.path if state.replays else "standard"
    return Outcome(progress, schedule.best(curve), reason, path)
