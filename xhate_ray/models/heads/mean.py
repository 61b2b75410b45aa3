"""A head that averages all tokens' last hidden states, as sentence encoders do."""

import numpy as np
from torch import Tensor, nn

from xhate_ray.models.encoder import Encoder
from xhate_ray.models.pack import Pack, on_device
from xhate_ray.reading.passages import Spans


def build(encoder: Encoder, size: None) -> tuple[nn.Module, int]:
    return Mean(), encoder.width


class Mean(nn.Module):
    def forward(self, encoder: Encoder, pack: Pack) -> Tensor:
        return span_means(encoder, pack, pack.spans)


def span_means(encoder: Encoder, pack: Pack, spans: Spans) -> Tensor:
    """Return the mean of each span's last hidden states: (spans, width). Spans may overlap."""
    states = encoder.last_layers(pack, 1)[0].float()  # (tokens, width)
    device, lengths = states.device, spans[:, 1] - spans[:, 0]
    tokens = on_device(np.concatenate([np.arange(*span) for span in spans]), device)
    owners = on_device(np.arange(len(spans)).repeat(lengths), device)
    sums = states.new_zeros(len(spans), states.shape[1])
    sums = sums.index_add(0, owners, states.index_select(0, tokens))
    return sums / on_device(lengths, device)[:, None]
