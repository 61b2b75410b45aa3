"""Self-attention over a pack: each text attends to itself alone.

Attention is the only part of an encoder that needs to know where texts end. Texts of similar
length are gathered into a few small rectangles for it, and scattered back afterwards.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from xhate_ray.models.dropout import dropout
from xhate_ray.models.pack import FixedPack, Ints, Pack, on_device

# On a CPU padding costs more than another call; on a GPU it is the other way round.
_SHORTEST_SHARE_ON_CPU = 0.7
_LENGTH_STEP = 8  # Kernels are built for each shape, so few shapes should occur.


class PackedAttention:
    """The layout of one pack, worked out once and used by every layer."""

    def __init__(self, pack: Pack, device: torch.device) -> None:
        shortest_share = _SHORTEST_SHARE_ON_CPU if device.type == "cpu" else 0.0
        sources, reals = [], []
        for texts in _similar_lengths(pack.lengths, shortest_share):
            places = np.arange(-(-pack.lengths[texts].max() // _LENGTH_STEP) * _LENGTH_STEP)
            real = places < pack.lengths[texts, None]  # (texts, longest)
            sources.append((pack.starts[texts, None] + places * real).ravel())
            reals.append(real)
        source = np.concatenate(sources)
        real_slots = np.flatnonzero(np.concatenate([real.ravel() for real in reals]))
        slot = np.empty_like(pack.ids)
        slot[source[real_slots]] = real_slots
        self._token_of_slot = on_device(source, device)
        self._slot_of_token = on_device(slot, device)
        self._masks = [on_device(real, device) for real in reals]

    def __call__(self, qkv: Tensor, heads: int, dropout_rate: float) -> Tensor:
        """Map concatenated queries, keys and values, (tokens, 3 * width), to (tokens, width)."""
        slots = qkv.index_select(0, self._token_of_slot)
        rectangles = slots.split([mask.numel() for mask in self._masks])
        contexts = []
        for rectangle, mask in zip(rectangles, self._masks, strict=True):
            # Each is (texts, heads, longest, width / heads).
            query, key, value = rectangle.view(*mask.shape, 3, heads, -1).permute(2, 0, 3, 1, 4)
            context = _attend(query, key, value, mask[:, None, None], dropout_rate)
            contexts.append(context.transpose(1, 2).reshape(mask.numel(), -1))
        return torch.cat(contexts).index_select(0, self._slot_of_token)


def _attend(query: Tensor, key: Tensor, value: Tensor, real: Tensor, dropout_rate: float) -> Tensor:
    if query.device.type != "cpu" or not dropout_rate:
        return F.scaled_dot_product_attention(query, key, value, real, dropout_rate)
    # The CPU's fused kernel has no dropout, and torch's fallback works in float32.
    affinity = (query * query.shape[-1] ** -0.5) @ key.transpose(2, 3)
    weights = (affinity + real.to(affinity.dtype).log()).softmax(dim=-1)
    return dropout(weights, dropout_rate) @ value


def _similar_lengths(lengths: Ints, shortest_share: float) -> list[list[int]]:
    groups: list[list[int]] = []
    for text in np.argsort(-lengths, kind="stable").tolist():
        if not groups or lengths[text] < shortest_share * lengths[groups[-1][0]]:
            groups.append([])
        groups[-1].append(text)
    return groups


class FixedAttention:
    """The same over a pack of fixed shape, where only tensors say where its texts end."""

    def __init__(self, pack: FixedPack) -> None:
        self._bounds, self._longest, self._tokens = pack.bounds.int(), pack.longest, len(pack.ids)

    def __call__(self, qkv: Tensor, heads: int, dropout_rate: float) -> Tensor:
        """Map concatenated queries, keys and values, (tokens, 3 * width), to (tokens, width)."""
        parts = qkv.view(len(qkv), 3, heads, -1).unbind(1)  # Each is (tokens, heads, size).
        attend = self.flash if _flash_takes(parts[0]) else self.masked
        return attend(*parts, dropout_rate=dropout_rate).flatten(1)

    def flash(self, *parts: Tensor, dropout_rate: float) -> Tensor:
        # torch's public `varlen_attn` calls the same kernel, but with its dropout fixed at 0.
        bounds, longest = self._bounds, self._longest
        context: Tensor = torch.ops.aten._flash_attention_forward(
            *parts, bounds, bounds, longest, longest, dropout_rate, False, False
        )[0]
        return context

    def masked(self, *parts: Tensor, dropout_rate: float) -> Tensor:
        query, key, value = (part.transpose(0, 1)[None] for part in parts)
        context = F.scaled_dot_product_attention(query, key, value, self._same_text, dropout_rate)
        return context[0].transpose(0, 1)

    @cached_property
    def _same_text(self) -> Tensor:
        tokens = torch.arange(self._tokens, dtype=torch.int32, device=self._bounds.device)
        text = torch.searchsorted(self._bounds, tokens, right=True)
        return text[:, None] == text


def _flash_takes(query: Tensor) -> bool:
    return (
        query.is_cuda
        and query.dtype == torch.bfloat16
        and query.shape[-1] % 8 == 0
        and query.shape[-1] <= 128
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(query.device) >= (8, 0)
    )
