"""What a classifier takes from its encoder: each head maps (encoder, pack) to (texts, width)."""

from torch import Tensor, nn

from xhate_ray.models.encoder import Encoder
from xhate_ray.models.heads.cnn import KMaxCnn
from xhate_ray.models.heads.onlstm import OnLstmHead
from xhate_ray.models.heads.pooler import Pooler
from xhate_ray.models.pack import FixedPack, Pack
from xhate_ray.steps import LINEAR

_LAST_LAYERS = 4


class FirstToken(nn.Module):
    """XHate-999's: the first token's last hidden state, as it is."""

    def forward(self, encoder: Encoder, pack: Pack | FixedPack) -> Tensor:
        first: Tensor = encoder(pack, pack.starts)
        return first


def features_for(kind: str, encoder: Encoder) -> tuple[nn.Module, int]:
    """One of `steps.HEADS`, and its width."""
    if kind == LINEAR:
        return FirstToken(), encoder.width
    pretrained, encoder.stock.pooler = getattr(encoder.stock, "pooler", None), None
    layers = min(_LAST_LAYERS, encoder.stock.config.num_hidden_layers)
    if kind == "cnn":
        cnn = KMaxCnn(encoder.width, layers)
        return cnn, cnn.width
    pooler = Pooler(encoder.width, pretrained)
    if kind == "pooler":
        return pooler, encoder.width
    head = OnLstmHead(pooler, encoder.width, layers, levels=int(kind.removeprefix("onlstm") or 1))
    return head, head.width
