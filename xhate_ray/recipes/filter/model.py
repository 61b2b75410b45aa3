"""The filter as it is trained: a logistic head on the unit vector of each span of tokens.

Its loss scores a text as the export will: whole, or by its worst sentence.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from xhate_ray.models.embedder import Embedder
from xhate_ray.models.logistic_head import Heads, LogisticHead
from xhate_ray.models.pack import Batch, Pack, on_device
from xhate_ray.reading.passages import Passage, Passages
from xhate_ray.reading.reader import Reader
from xhate_ray.scoring.metrics import Floats
from xhate_ray.training.batches import training_batch

NO_SOURCE = -1
"""A source of one class has this number, since a bias of its own would explain all its labels."""


class SpanClassifier(nn.Module):
    def __init__(
        self,
        embedder: Embedder,
        dropout: float,
        sources: int,
        interpolation: float,
        kinds: Sequence[str] = (),
    ) -> None:
        super().__init__()
        width = embedder.encoder.width
        self.embedder, self.dropout = embedder, nn.Dropout(dropout)
        self.head, self._kinds = nn.Linear(width, 1 + len(kinds)), kinds
        self.source_biases = nn.Embedding(sources, 1)
        """These take up how strict each source's labels are, so that the encoder need not."""
        # A random head would first pull the encoder in a random direction.
        for weight in (*self.head.parameters(), self.source_biases.weight):
            nn.init.zeros_(weight)
        self._gain: float = width**0.5  # It gives a unit vector's values a size of about 1.
        self._interpolation = interpolation
        self._pretrained = {
            name: weight.detach().clone()
            for name, weight in embedder.named_parameters()
            if weight.requires_grad and interpolation < 1
        }

    @contextmanager
    def interpolated(self) -> Iterator[None]:
        """Move the encoder part of the way back to its pretrained weights, within the block.

        Fine-tuning pulls the languages that it sees away from those that it does not.
        """
        weights = {name: self.embedder.get_parameter(name) for name in self._pretrained}
        trained = {name: weight.data for name, weight in weights.items()}
        for name, weight in weights.items():
            weight.data = (
                self._pretrained[name].to(weight.device).lerp(weight.data, self._interpolation)
            )
        try:
            yield
        finally:
            for name, weight in weights.items():
                weight.data = trained[name]

    def train(self, mode: bool = True) -> Self:
        """Leave the encoder's own dropout off, since one epoch is too short to overfit."""
        super().train(mode)
        self.embedder.eval()
        return self

    def forward(self, passages: Sequence[Passage], sources: Tensor) -> Tensor:
        """Return each span's logits: of abuse as its source would label it, and of each kind."""
        vectors = self.dropout(self.embedder(passages) * self._gain)
        with torch.autocast(vectors.device.type, enabled=False):
            own = self.source_biases(sources.clamp(min=0))
            biases = torch.where(sources[:, None] == NO_SOURCE, self._mean_bias.detach(), own)
            logits: Tensor = self.head(vectors.float()) + F.pad(biases, (0, len(self._kinds)))
        return logits  # (spans, 1 + kinds)

    @property
    def _mean_bias(self) -> Tensor:
        return self.source_biases.weight.mean()

    def logistic_heads(self, scale: Floats) -> Heads:
        """Return the heads for a text from no source in particular."""
        weights = self.head.weight.detach().cpu().double().numpy() * self._gain
        biases = [(self.head.bias[0] + self._mean_bias).item(), *self.head.bias[1:].tolist()]
        abusive, *kinds = (LogisticHead(*pair, scale) for pair in zip(weights, biases, strict=True))
        return Heads(abusive, dict(zip(self._kinds, kinds, strict=True)))


@dataclass(frozen=True)
class Example:
    passages: Passages
    label: int
    source: int
    kinds: Sequence[int] = ()
    kind_weights: Sequence[float] = ()
    """The loss of each kind counts so many times. That is 0 where its label is unknown."""


@dataclass(frozen=True)
class SpanClassification:
    examples: Sequence[Example]
    reader: Reader
    batch_size: int
    seed: int
    scores: Callable[[Any], dict[str, float]]

    def evaluate(self, model: nn.Module) -> dict[str, float]:
        return self.scores(model)

    @cached_property
    def _class_weights(self) -> np.ndarray:
        counts = np.bincount([example.label for example in self.examples], minlength=2)
        weights: np.ndarray = len(self.examples) / (2 * counts.clip(min=1))
        return weights

    def batch(self, update: int) -> Batch:
        rows = training_batch(len(self.examples), self.batch_size, self.seed, update)
        pack = Pack.of(
            [np.concatenate([x.ids for x in self.examples[row].passages.all]) for row in rows]
        )
        return Batch(pack, pack.starts, rows)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """Return the mean loss of a text, in which both classes count alike."""
        texts = [self.examples[row] for row in batch.targets]
        device = next(model.parameters()).device
        roles = [text.passages.roles for text in texts]
        sources = np.repeat([text.source for text in texts], [*map(len, roles)])
        passages = [passage for text in texts for passage in text.passages.all]
        logits = text_logits(self.reader, roles, model(passages, on_device(sources, device)))
        labels = [[text.label, *text.kinds] for text in texts]  # (texts, 1 + kinds)
        shares = [[self._class_weights[text.label], *text.kind_weights] for text in texts]
        targets, weights = (on_device(np.array(x, np.float32), device) for x in (labels, shares))
        losses = F.binary_cross_entropy_with_logits(logits, targets.clamp(min=0), reduction="none")
        return (weights * losses).sum(dim=1).mean()


def text_logits(reader: Reader, roles: Sequence[Sequence[int]], of_spans: Tensor) -> Tensor:
    """Do what `pooling.text_logit` does, for several texts at once and with gradients."""
    discounts = np.concatenate([*map(reader.discounts, roles)], dtype=np.float32)
    lowered = of_spans - on_device(discounts, of_spans.device)[:, None]
    counts = np.array([*map(len, roles)])[:, None]
    # A text with fewer spans repeats its last: (texts, most spans).
    spans = counts.cumsum(axis=0) - counts + np.minimum(np.arange(counts.max()), counts - 1)
    rows = on_device(spans.ravel(), of_spans.device)
    return lowered.index_select(0, rows).view(*spans.shape, -1).amax(dim=1)
