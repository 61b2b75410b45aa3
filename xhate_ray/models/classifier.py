"""XHate-999's classifier: dropout and one linear layer on the first token."""

import torch
from torch import Tensor, nn

from xhate_ray.models.encoder import Encoder
from xhate_ray.models.pack import Pack


class Classifier(nn.Module):
    def __init__(self, encoder: Encoder, dropout: float) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(encoder.width, 2))

    def forward(self, pack: Pack) -> Tensor:
        """Logits for (not abusive, abusive): (texts, 2)."""
        first = self.encoder(pack, pack.starts)  # (texts, width)
        # bf16 logits would round many texts to one probability, and blunt AUROC.
        with torch.autocast(first.device.type, enabled=False):
            logits: Tensor = self.head(first.float())
        return logits
