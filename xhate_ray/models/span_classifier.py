"""The filter as it is trained: a logistic head on the unit vector of each span of tokens."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import torch
from torch import Tensor, nn

from xhate_ray.models.embedder import Embedder
from xhate_ray.models.logistic_head import Head
from xhate_ray.reading.passages import Passage
from xhate_ray.scoring.metrics import Floats


class SpanClassifier(nn.Module):
    def __init__(
        self, embedder: Embedder, dropout: float, sources: int, interpolation: float
    ) -> None:
        super().__init__()
        width = embedder.encoder.width
        self.embedder, self.dropout = embedder, nn.Dropout(dropout)
        self.head = nn.Linear(width, 1)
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
        """Return each span's logit, as its source would label it: (spans,)."""
        vectors = self.dropout(self.embedder(passages) * self._gain)
        with torch.autocast(vectors.device.type, enabled=False):
            logits: Tensor = self.head(vectors.float()) + self.source_biases(sources)
        return logits[:, 0]

    def logistic_head(self, scale: Floats) -> Head:
        """Return the head for a text from no source in particular."""
        weights = self.head.weight.detach()[0].cpu().double().numpy() * self._gain
        return Head(weights, (self.head.bias + self.source_biases.weight.mean()).item(), scale)
