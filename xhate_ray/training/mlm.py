"""Adapt a pretrained model by masked language modelling.

All embedding rows are trained here: the tied output layer moves every one of them.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from xhate_ray.models.loading import load_encoder, load_masked_lm, load_tokenizer
from xhate_ray.models.masked_lm import MaskedLm
from xhate_ray.models.pack import IGNORED, Batch, Ints, Pack, on_device
from xhate_ray.models.writing import save_model, save_tokenizer
from xhate_ray.process import memory
from xhate_ray.steps import GpuPath
from xhate_ray.steps.mlm import Mlm
from xhate_ray.training.batches import Tokens, halving, training_batch, updates_per_epoch
from xhate_ray.training.checkpoint import Checkpoints
from xhate_ray.training.loop import Outcome, Schedule, start, train
from xhate_ray.training.replay import replays_for

_CHOSEN, _HIDDEN, _SWAPPED = 0.15, 0.8, 0.1


@dataclass(frozen=True)
class Masking:
    """BERT's masking: 15% of subwords are chosen; 80% of those are hidden, and 10% swapped."""

    mask_id: int
    special_ids: Ints
    ordinary_ids: Ints

    @classmethod
    def of(cls, tokenizer: Any) -> Self:
        special = np.array(tokenizer.all_special_ids)
        return cls(tokenizer.mask_token_id, special, np.setdiff1d(range(len(tokenizer)), special))

    def __call__(self, pack: Pack, rng: np.random.Generator) -> Batch:
        ordinary = np.flatnonzero(~np.isin(pack.ids, self.special_ids))
        chosen = ordinary[rng.random(len(ordinary)) < _CHOSEN]
        if len(ordinary) and not len(chosen):  # A very short batch must still teach something.
            chosen = rng.choice(ordinary, 1)
        fate = rng.random(len(chosen))
        swapped = chosen[fate >= 1 - _SWAPPED]
        ids = pack.ids.copy()
        ids[chosen[fate < _HIDDEN]] = self.mask_id
        ids[swapped] = rng.choice(self.ordinary_ids, len(swapped))
        return Batch(Pack(ids, pack.lengths), chosen, pack.ids[chosen])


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
