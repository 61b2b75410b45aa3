"""The task of fine-tuning a classifier on labelled texts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from xhate_ray.models.pack import IGNORED, Batch, Ints, Pack, on_device
from xhate_ray.scoring.metrics import dev_scores
from xhate_ray.training.batches import (
    Tokens,
    training_batch,
)
from xhate_ray.training.inference import predict


@dataclass(frozen=True)
class Examples:
    tokens: Tokens
    labels: Ints
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Classification:
    train: Examples
    dev: Examples | None
    batch_size: int
    seed: int
    balanced: bool = False
    """Whether each class has half of the training set's loss, however rare it is."""

    def batch(self, update: int) -> Batch:
        texts = training_batch(len(self.train.labels), self.batch_size, self.seed, update)
        pack = Pack.of([self.train.tokens[text] for text in texts])
        return Batch(pack, pack.starts, self.train.labels[texts])

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        logits = model(batch.pack)
        targets = on_device(batch.targets, logits.device)
        if not self.balanced:
            return F.cross_entropy(logits, targets)
        # torch's weighted mean would divide by the batch's weights, and so undo them in part.
        weights = torch.where(targets == 1, 0.5 / self._abusive, 0.5 / (1 - self._abusive))
        losses = F.cross_entropy(logits, targets, reduction="none")
        return (weights * losses).sum() / (targets != IGNORED).sum()

    @cached_property
    def _abusive(self) -> float:
        """The share of training texts that are abusive."""
        return float(self.train.labels.mean())

    def evaluate(self, model: nn.Module) -> dict[str, float]:
        if not self.dev:
            return {}
        found = dev_scores(self.dev, predict(model, self.dev.tokens))
        return {f"dev/{metric}": score for metric, score in found.items()}

    def token_ids(self) -> Ints:
        dev_tokens = self.dev.tokens if self.dev else ()
        return np.unique(np.concatenate([*self.train.tokens, *dev_tokens])).astype(np.int64)
