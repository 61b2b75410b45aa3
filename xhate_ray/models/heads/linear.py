"""XHate-999's head: the first token's last hidden state, as it is."""

from torch import Tensor, nn

from xhate_ray.models.encoder import Encoder
from xhate_ray.models.pack import FixedPack, Pack


def build(encoder: Encoder, size: None) -> tuple[nn.Module, int]:
    return FirstToken(), encoder.width


class FirstToken(nn.Module):
    def forward(self, encoder: Encoder, pack: Pack | FixedPack) -> Tensor:
        first: Tensor = encoder(pack, pack.starts)
        return first
