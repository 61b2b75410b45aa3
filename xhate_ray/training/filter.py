"""Train a filter. The loss scores a text as the export will: whole, or by its worst sentence."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional as F

from xhate_ray.models.embedder import Embedder
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder, load_tensors
from xhate_ray.models.logistic_head import Head
from xhate_ray.models.pack import Batch, Pack, on_device
from xhate_ray.models.span_classifier import SpanClassifier
from xhate_ray.models.writing import save_tensors
from xhate_ray.pretrained.model_files import damaged
from xhate_ray.reading.passages import Passage
from xhate_ray.reading.reader import Reader
from xhate_ray.steps.filter import Filter
from xhate_ray.training import cached_model, loop
from xhate_ray.training.batches import training_batch, updates_per_epoch
from xhate_ray.training.checkpoint import Checkpoints, load_weights, misfit, weights_of
from xhate_ray.training.finetune import REMAKE

_HEAD_RATE, _WARMUP_SHARE = 1e-3, 0.08


@dataclass(frozen=True)
class Example:
    passage: Passage
    label: int
    source: int


class Filtering:
    def __init__(
        self,
        step: Filter,
        examples: Sequence[Example],
        evaluate: Callable[[Any], dict[str, float]],
    ) -> None:
        self._step, self.examples, self.evaluate = step, examples, evaluate
        self.sources = 1 + max(example.source for example in examples)
        counts = np.bincount([example.label for example in examples], minlength=2).clip(min=1)
        self._class_weights = len(examples) / (2 * counts)

    def batch(self, update: int) -> Batch:
        rows = training_batch(len(self.examples), self._step.batch_size, self._step.seed, update)
        pack = Pack.of([self.examples[row].passage.ids for row in rows])
        return Batch(pack, pack.starts, rows)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """Return the mean loss of a text, in which both classes count alike."""
        texts = [self.examples[row] for row in batch.targets]
        device = next(model.parameters()).device
        counts = np.array([len(text.passage.spans) for text in texts])
        sources = np.repeat([text.source for text in texts], counts)
        of_spans = model([text.passage for text in texts], on_device(sources, device))
        logits = text_logits(of_spans, counts, self._step.reader)
        labels = np.array([text.label for text in texts])
        targets, weights = (
            on_device(values.astype(np.float32), device)
            for values in (labels, self._class_weights[labels])
        )
        losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return (weights * losses).mean()


def text_logits(of_spans: Tensor, counts: np.ndarray, reader: Reader) -> Tensor:
    """Apply `pooling.text_logit` to texts of one window, each with `counts` spans."""
    columns = np.arange(counts.max())
    firsts = (counts.cumsum() - counts)[:, None]
    # A text with fewer spans repeats its last: (texts, most spans).
    spans = np.minimum(columns, counts[:, None] - 1)
    discounts = (spans > 0) * reader.length_discount * np.log(np.maximum(1, counts - 1))[:, None]
    logits = of_spans.index_select(0, on_device((firsts + spans).ravel(), of_spans.device))
    lowered = logits.view(spans.shape) - on_device(discounts.astype(np.float32), of_spans.device)
    return lowered.amax(dim=1)


def train_filter(
    accelerator: Accelerator, step: Filter, start: Path, task: Filtering, checkpoints: Checkpoints
) -> tuple[SpanClassifier, loop.Outcome]:
    """Train from the checkpoint in the folder `start`, and return the last state."""
    epoch = updates_per_epoch(len(task.examples), step.batch_size)
    updates = epoch * step.epochs_of(len(task.examples))
    warmup = math.floor(_WARMUP_SHARE * updates)
    eval_every = epoch if step.epochs else updates
    schedule = loop.Schedule(step.seed, eval_every, updates, warmup_updates=warmup, decay=True)
    model = SpanClassifier(
        _new_embedder(step, start), step.dropout, task.sources, step.interpolation
    )
    own_rates = dict.fromkeys(("head", "source_biases"), _HEAD_RATE)
    state = loop.start(accelerator, model, step.lr, own_rates=own_rates)
    outcome = loop.train(accelerator, state, task, schedule, checkpoints)
    state.release()
    return model, outcome


def save_filter(embedder: Embedder, head: Head, path: Path) -> None:
    """Save the trained layers, with the head under the names by which `Head.load` finds it."""
    arrays = {name: torch.from_numpy(value) for name, value in head.arrays.items()}
    save_tensors(weights_of(embedder) | arrays, path)


def load_embedder(step: Filter, start: Path, path: Path) -> Embedder:
    embedder, weights = _new_embedder(step, start), load_tensors(path, REMAKE)
    if name := misfit(embedder, weights):
        raise damaged(path, f"it lacks {name}", REMAKE)
    load_weights(embedder, weights)
    return embedder.eval()


def _new_embedder(step: Filter, start: Path) -> Embedder:
    cached_model.forget()
    encoder = Encoder(load_encoder(start, layers=step.layer))
    encoder.freeze(step.frozen_layers)
    return Embedder(encoder)
