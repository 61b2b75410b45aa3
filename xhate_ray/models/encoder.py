"""A pretrained encoder that reads packs.

BERT and its descendants run without padding, through their own stock submodules, so weights keep
their names and `save_pretrained` works as ever. Any other encoder is padded and called as usual.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from xhate_ray.errors import XhateError
from xhate_ray.models.attention import FixedAttention, PackedAttention
from xhate_ray.models.dropout import replace_dropouts
from xhate_ray.models.pack import FixedPack, Ints, Pack, on_device

_PACKABLE = {"bert", "camembert", "roberta", "xlm-roberta"}
_Attention = PackedAttention | FixedAttention


class Encoder(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        replace_dropouts(stock)
        self.stock = stock
        config = stock.config
        self.width: int = config.hidden_size
        self.pad_id: int = config.pad_token_id or 0
        self.packs = is_packable(config)
        self._finish: Callable[[Any, Tensor, Tensor], Tensor] = _finish

    def forward(self, pack: Pack | FixedPack, wanted: Ints | Tensor) -> Tensor:
        """Return the last hidden states of the pack's `wanted` tokens: (wanted, width)."""
        rows = self._tensor(wanted)
        if isinstance(pack, Pack) and not self.packs:
            return self._padded(pack, 1)[0].index_select(0, rows)
        return self._packed(pack, rows)[-1]

    def last_layers(self, pack: Pack, count: int) -> list[Tensor]:
        """Return the states of up to `count` last layers, each (tokens, width)."""
        return self._packed(pack, None)[-count:] if self.packs else self._padded(pack, count)

    def detach_pooler(self) -> nn.Module | None:
        """Remove and return the pretrained pooler, if there is one. The encoder never runs it."""
        pooler, self.stock.pooler = getattr(self.stock, "pooler", None), None
        return pooler

    def freeze(self, layers: int) -> None:
        """Freeze the embeddings and the lowest `layers` layers."""
        stock, depth = self.stock, self.stock.config.num_hidden_layers
        stacks = (m for m in stock.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
        lowest = next(stacks, nn.ModuleList())[:layers]
        if len(lowest) < layers:  # Some encoders, such as ALBERT, share one layer's weights.
            raise XhateError(
                f"freeze_layers is {layers}, but the model has {len(lowest)} to freeze."
            )
        for module in (getattr(stock, "embeddings", stock.get_input_embeddings()), lowest):
            module.requires_grad_(False)

    def compile_layers(self) -> None:
        """Compile the layers. One compilation serves every layer and every number of tokens."""
        self._finish = torch.compile(_finish, dynamic=True)

    def positions(self, pack: Pack) -> Ints:
        if self.stock.config.model_type == "bert":
            return pack.positions
        # RoBERTa counts from the padding id plus one, and skips a "<pad>" that a text spells out.
        counted = pack.ids != self.pad_id
        count = counted.cumsum()
        before_text = (count - counted)[pack.starts].repeat(pack.lengths)
        positions: Ints = (count - before_text) * counted + self.pad_id
        return positions

    def _padded(self, pack: Pack, count: int) -> list[Tensor]:
        ids, real = pack.padded(self.pad_id)
        output = self.stock(
            input_ids=self._tensor(ids),
            attention_mask=self._tensor(real).long(),
            output_hidden_states=count > 1,
        )
        earlier = output.hidden_states[1:-1] if count > 1 else ()
        rows = self._tensor(np.flatnonzero(real))
        layers = [*earlier, output.last_hidden_state][-count:]
        return [layer.flatten(0, 1).index_select(0, rows) for layer in layers]

    def _packed(self, pack: Pack | FixedPack, rows: Tensor | None) -> list[Tensor]:
        """Return each layer's states. Of the last layer, only `rows` are computed, if given."""
        attention: _Attention
        if isinstance(pack, FixedPack):
            attention, positions = FixedAttention(pack), pack.positions
        else:
            attention = PackedAttention(pack, self.stock.device)
            positions = self._tensor(self.positions(pack))
        ids = self._tensor(pack.ids)[None]
        hidden = self.stock.embeddings(
            input_ids=ids, position_ids=positions[None], token_type_ids=torch.zeros_like(ids)
        )[0]  # (tokens, width)
        layers, states = self.stock.encoder.layer, []
        for layer in layers:
            context = self._attend(layer.attention.self, hidden, attention)
            if layer is layers[-1] and rows is not None:  # Nothing reads the other tokens now.
                hidden, context = hidden.index_select(0, rows), context.index_select(0, rows)
            states.append(hidden := self._finish(layer, context, hidden))
        return states

    def _attend(self, stock: Any, hidden: Tensor, attention: _Attention) -> Tensor:
        parts = stock.query, stock.key, stock.value
        weight = torch.cat([part.weight for part in parts])
        qkv = F.linear(hidden, weight, torch.cat([part.bias for part in parts]))
        return attention(qkv, stock.num_attention_heads, stock.dropout.p if self.training else 0.0)

    def _tensor(self, values: np.ndarray | Tensor) -> Tensor:
        return on_device(values, self.stock.device)


def is_packable(config: Any) -> bool:
    """Return whether the encoder can read several texts in one row, each as if it stood alone."""
    return (
        config.model_type in _PACKABLE
        and not getattr(config, "is_decoder", False)
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
    )


def _finish(layer: Any, context: Tensor, hidden: Tensor) -> Tensor:
    """Run the part of a layer that comes after attention, which treats each token alone."""
    attended = layer.attention.output(context, hidden)
    finished: Tensor = layer.output(layer.intermediate(attended), attended)
    return finished
