"""A pretrained encoder that reads packs.

BERT and its descendants run without padding, through their own stock submodules, so weights keep
their names and `save_pretrained` works as ever. Any other encoder is padded and called as usual.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from xhate_ray.models.attention import PackedAttention
from xhate_ray.models.dropout import replace_dropouts
from xhate_ray.models.pack import Ints, Pack

_PACKABLE = {"bert", "camembert", "roberta", "xlm-roberta"}


class Encoder(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        replace_dropouts(stock)
        self.stock = stock
        config = stock.config
        self.width: int = config.hidden_size
        self.packs = (
            config.model_type in _PACKABLE
            and not getattr(config, "is_decoder", False)
            and getattr(config, "position_embedding_type", "absolute") == "absolute"
        )

    def forward(self, pack: Pack, wanted: Ints) -> Tensor:
        """The last hidden states of the pack's `wanted` tokens: (wanted, width)."""
        return self._packed(pack, wanted) if self.packs else self._padded(pack, wanted)

    def _padded(self, pack: Pack, wanted: Ints) -> Tensor:
        ids, real = pack.padded(self.stock.config.pad_token_id or 0)
        output = self.stock(input_ids=self._tensor(ids), attention_mask=self._tensor(real).long())
        hidden: Tensor = output.last_hidden_state.flatten(0, 1)
        return hidden[self._tensor(np.flatnonzero(real)[wanted])]

    def _packed(self, pack: Pack, wanted: Ints) -> Tensor:
        attention = PackedAttention(pack, self.stock.device)
        ids = self._tensor(pack.ids)[None]
        hidden: Tensor = self.stock.embeddings(
            input_ids=ids,
            position_ids=self._tensor(self._positions(pack))[None],
            token_type_ids=torch.zeros_like(ids),
        )[0]  # (tokens, width)
        layers = self.stock.encoder.layer
        for layer in layers:
            context = self._attend(layer.attention.self, hidden, attention)
            if layer is layers[-1]:  # Nothing reads the other tokens from here on.
                rows = self._tensor(wanted)
                hidden, context = hidden[rows], context[rows]
            hidden = layer.attention.output(context, hidden)
            hidden = layer.output(layer.intermediate(hidden), hidden)
        return hidden

    def _attend(self, stock: Any, hidden: Tensor, attention: PackedAttention) -> Tensor:
        parts = stock.query, stock.key, stock.value
        weight = torch.cat([part.weight for part in parts])
        qkv = F.linear(hidden, weight, torch.cat([part.bias for part in parts]))
        return attention(qkv, stock.num_attention_heads, stock.dropout.p if self.training else 0.0)

    def _positions(self, pack: Pack) -> Ints:
        if self.stock.config.model_type == "bert":
            return pack.positions
        # RoBERTa counts from the padding id plus one, and skips a "<pad>" that a text spells out.
        pad_id: int = self.stock.config.pad_token_id
        counted = pack.ids != pad_id
        count = counted.cumsum()
        before_text = (count - counted)[pack.starts].repeat(pack.lengths)
        positions: Ints = (count - before_text) * counted + pad_id
        return positions

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.stock.device)
