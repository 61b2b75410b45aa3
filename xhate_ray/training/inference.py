"""Run a model over many texts or passages, in batches of similar length."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from xhate_ray.models.embedder import Embedder
from xhate_ray.models.pack import Pack
from xhate_ray.reading.passages import Passage
from xhate_ray.training.batches import Tokens, evaluation_batches, halving


@torch.no_grad()
def span_vectors(embedder: Embedder, passages: Sequence[Passage]) -> list[NDArray[np.float32]]:
    """Return each passage's unit vectors: (spans, width)."""

    def vectors(batch: list[int]) -> list[NDArray[np.float32]]:
        some = [passages[index] for index in batch]
        cuts = np.cumsum([len(one.spans) for one in some[:-1]], dtype=int)
        return np.split(embedder(some).float().cpu().numpy(), cuts)

    on_gpu = not next(embedder.parameters()).is_cpu
    found: dict[int, NDArray[np.float32]] = {}
    for batch, some in halving(vectors, evaluation_batches([one.ids for one in passages], on_gpu)):
        found.update(zip(batch, some, strict=True))
    return [found[index] for index in range(len(passages))]


@torch.no_grad()
def predict(model: nn.Module, tokens: Tokens) -> NDArray[np.float32]:
    """Return each text's probability of being abusive."""
    model.eval()
    planned = evaluation_batches(tokens, on_gpu=not next(model.parameters()).is_cpu)
    found = halving(lambda batch: model(Pack.of([tokens[text] for text in batch])), planned)
    batches, logits = zip(*found, strict=True)
    probabilities = np.empty(len(tokens), dtype=np.float32)
    probabilities[np.concatenate(batches)] = torch.cat(logits).softmax(dim=1)[:, 1].cpu().numpy()
    return probabilities
