"""Adapt a pretrained model by masked language modelling.

All embedding rows are trained here: the tied output layer moves every one of them.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from xhate_ray.models.loading import load_encoder, load_masked_lm, load_tokenizer
from xhate_ray.models.masked_lm import MaskedLm
from xhate_ray.models.pack import IGNORED, Batch, Pack, on_device
from xhate_ray.models.writing import save_model, save_tokenizer
from xhate_ray.steps import GpuPath
from xhate_ray.steps.mlm import Mlm
from xhate_ray.training import memory
from xhate_ray.training.batches import Tokens, halving, training_batch, updates_per_epoch
from xhate_ray.training.checkpoint import Checkpoints
from xhate_ray.training.loop import Outcome, Schedule, start, train
from xhate_ray.training.masking import Masking
from xhate_ray.training.replay import replays_for

_HELD_OUT_SHARE, _HELD_OUT_AT_MOST = 0.1, 1000
_EVAL_EVERY_AT_MOST = 1000
_TRAINING, _HELD_OUT = 1, 2  # Separate streams of random numbers.


@dataclass(frozen=True)
class MaskedModelling:
    train: Tokens
    held_out: Tokens
    masking: Masking
    batch_size: int
    seed: int

    def batch(self, update: int) -> Batch:
        texts = training_batch(len(self.train), self.batch_size, self.seed, update)
        fresh = np.random.default_rng([self.seed, update, _TRAINING])
        return self.masking(Pack.of([self.train[text] for text in texts]), fresh)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        total: Tensor = model(*batch)
        return total / (on_device(batch.targets, total.device) != IGNORED).sum().clamp(min=1)

    def evaluate(self, model: nn.Module) -> dict[str, float]:
        same_every_time = np.random.default_rng([self.seed, 0, _HELD_OUT])
        batches = [
            self.masking(Pack.of(self.held_out[start : start + self.batch_size]), same_every_time)
            for start in range(0, len(self.held_out), self.batch_size)
        ]
        losses = [loss for _, loss in halving(lambda batch: model(*batch), batches)]
        total = torch.stack(losses).sum().item()
        return {"held_out/loss": total / max(1, sum(len(batch.wanted) for batch in batches))}


def adapt(
    accelerator: Accelerator,
    step: Mlm,
    base: Path,
    sentences: Tokens,
    checkpoints: Checkpoints,
    target: Path,
    gpu_path: GpuPath = "standard",
) -> Outcome:
    """Train on `sentences`, which come shuffled, and write a `from_pretrained` folder."""
    memory.kept.clear()
    torch.manual_seed(step.seed)  # A checkpoint without an output layer gets a random one.
    stock, tokenizer = load_masked_lm(base), load_tokenizer(base)
    held_out = max(1, min(int(len(sentences) * _HELD_OUT_SHARE), _HELD_OUT_AT_MOST))
    task = MaskedModelling(
        train=sentences[held_out:],
        held_out=sentences[:held_out],
        masking=Masking.of(tokenizer),
        batch_size=step.batch_size,
        seed=step.seed,
    )
    epoch = updates_per_epoch(len(task.train), step.batch_size)
    schedule = Schedule(
        seed=step.seed,
        eval_every=min(epoch, _EVAL_EVERY_AT_MOST),
        max_updates=epoch * step.epochs,
        evaluate_first=True,
    )
    model = MaskedLm(stock)
    state = start(accelerator, model, step.lr, replays_for(model.encoder, gpu_path))
    outcome = train(accelerator, state, task, schedule, checkpoints)
    state.release()
    # A masked LM has no pooler, and a head would start from a random one.
    if (pooler := load_encoder(base, with_pooler=True).pooler) is not None:
        stock.base_model.pooler = pooler
    save_model(stock, target)
    save_tokenizer(base, target)
    return outcome
