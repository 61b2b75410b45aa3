"""An encoder that gives one vector to each passage, and to each of its sentences."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from xhate_ray.models.encoder import Encoder
from xhate_ray.models.heads.mean import span_means
from xhate_ray.models.pack import Pack
from xhate_ray.reading.passages import Passage


class Embedder(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, passages: Sequence[Passage]) -> Tensor:
        """Return unit vectors, (spans, width). Without scaling, longer spans get smaller norms."""
        pack = Pack.of([part for passage in passages for part in passage.parts])
        starts = np.cumsum([0, *(len(passage.ids) for passage in passages[:-1])])
        spans = [passage.spans + start for passage, start in zip(passages, starts, strict=True)]
        return F.normalize(span_means(self.encoder, pack, np.concatenate(spans)))
