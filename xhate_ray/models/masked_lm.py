"""A masked language model that projects only the masked positions onto its vocabulary.

XLM-R's output layer is twice the size of its encoder, and 85% of positions need none of it.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from xhate_ray.models.encoder import Encoder
from xhate_ray.models.pack import Ints, Pack
from xhate_ray.models.vocabulary_loss import vocabulary_loss


class MaskedLm(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock = stock
        self.encoder = Encoder(stock.base_model)

    def forward(self, pack: Pack, masked: Ints, originals: Ints) -> Tensor:
        """The summed cross-entropy of the `originals` at the pack's `masked` positions."""
        device = self.stock.device
        targets = torch.as_tensor(originals, device=device)
        if self.encoder.packs:
            hidden = self._transform(self.encoder(pack, masked))  # (masked, width)
            return vocabulary_loss(hidden, self.stock.get_output_embeddings(), targets)
        ids, real = pack.padded(self.stock.config.pad_token_id or 0)
        logits = self.stock(
            input_ids=torch.as_tensor(ids, device=device),
            attention_mask=torch.as_tensor(real, device=device).long(),
        ).logits.flatten(0, 1)
        rows = torch.as_tensor(np.flatnonzero(real)[masked], device=device)
        return F.cross_entropy(logits[rows], targets, reduction="sum")

    def _transform(self, hidden: Tensor) -> Any:
        """The stock head, up to its last layer."""
        if self.stock.config.model_type == "bert":
            return self.stock.cls.predictions.transform(hidden)
        return self.stock.lm_head.layer_norm(F.gelu(self.stock.lm_head.dense(hidden)))
