"""A toy head: the last token's state. It belongs in `xhate_ray/models/heads/`."""

from torch import nn


class LastToken(nn.Module):
    def forward(self, encoder, pack):
        return encoder(pack, pack.starts + pack.lengths - 1)


def build(encoder, size):
    return LastToken(), encoder.width
