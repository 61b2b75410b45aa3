"""A masked language model that projects only the masked positions onto its vocabulary.

XLM-R's output layer is twice the size of its encoder, and 85% of positions need none of it.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from xhate_ray.models.encoder import Encoder
from xhate_ray.models.pack import FixedPack, Ints, Pack, on_device


class MaskedLm(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock = stock
        self.encoder = Encoder(stock.base_model)

    def forward(
        self, pack: Pack | FixedPack, masked: Ints | Tensor, originals: Ints | Tensor
    ) -> Tensor:
        """Return the summed cross-entropy of the `originals` at the pack's `masked` positions."""
        device, output_layer = self.stock.device, self.stock.get_output_embeddings()
        targets = on_device(originals, device)
        if isinstance(pack, FixedPack):
            logits = output_layer(self._transform(self.encoder(pack, masked)))
        elif self.encoder.packs:
            hidden = self._transform(self.encoder(pack, masked))  # (masked, width)
            return vocabulary_loss(hidden, output_layer, targets)
        else:
            ids, real = pack.padded(self.encoder.pad_id)
            mask, rows = on_device(real, device).long(), np.flatnonzero(real)[masked]
            output = self.stock(input_ids=on_device(ids, device), attention_mask=mask)
            logits = output.logits.flatten(0, 1)[on_device(rows, device)]
        return F.cross_entropy(logits, targets, reduction="sum")

    def _transform(self, hidden: Tensor) -> Any:
        """Apply the stock MLM head, except for its projection onto the vocabulary."""
        if self.stock.config.model_type == "bert":
            return self.stock.cls.predictions.transform(hidden)
        return self.stock.lm_head.layer_norm(F.gelu(self.stock.lm_head.dense(hidden)))


_ROWS_AT_ONCE = 2048


def vocabulary_loss(hidden: Tensor, layer: nn.Linear, targets: Tensor) -> Tensor:
    """Return the summed cross-entropy of `layer(hidden)`, without tensors of the vocabulary's size.

    In every update autograd would make a bf16 copy of XLM-R's 768 MB output table, a new gradient
    for it, and several copies of the logits. On a CPU, that takes longer than the arithmetic.
    """
    if hidden.device.type != "cpu" or layer.weight.grad is None:
        return F.cross_entropy(layer(hidden), targets, reduction="sum")
    if torch.is_autocast_enabled("cpu"):
        hidden = hidden.to(torch.get_autocast_dtype("cpu"))
    loss: Tensor = _InSlices.apply(hidden, layer.weight, layer.bias, targets)  # type: ignore[no-untyped-call]
    return loss


class _InSlices(torch.autograd.Function):
    """The loss, computed in slices of the vocabulary. Backward adds to `table.grad` in place."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, table: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        slices = zip(table.split(_ROWS_AT_ONCE), bias.split(_ROWS_AT_ONCE), strict=True)
        logits = [F.linear(hidden, rows.to(hidden.dtype)) + offsets for rows, offsets in slices]
        log_total = torch.stack([part.logsumexp(dim=1) for part in logits]).logsumexp(dim=0)
        ctx.save_for_backward(hidden, table, targets, log_total, *logits)
        right = sum(part[_targets_in(index, targets)].sum() for index, part in enumerate(logits))
        return log_total.sum() - right

    @staticmethod
    def backward(ctx: Any, scale: Any) -> tuple[Tensor, None, Tensor, None]:
        hidden, table, targets, log_total, *logits = ctx.saved_tensors
        hidden_grad, bias_grads = torch.zeros_like(hidden, dtype=table.dtype), []
        slices = zip(
            logits, table.split(_ROWS_AT_ONCE), table.grad.split(_ROWS_AT_ONCE), strict=True
        )
        for index, (part, rows, rows_grad) in enumerate(slices):
            error = (part - log_total[:, None]).exp_()  # (masked, rows): softmax minus one-hot
            error[_targets_in(index, targets)] -= 1
            bias_grads.append(error.mul_(scale).sum(dim=0))
            error = error.to(hidden.dtype)
            hidden_grad += error @ rows.to(hidden.dtype)
            rows_grad += error.T @ hidden
        return hidden_grad.to(hidden.dtype), None, torch.cat(bias_grads), None


def _targets_in(slice_index: int, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (row, column) of each target that lies in one slice of the logits."""
    (rows,) = torch.where(targets // _ROWS_AT_ONCE == slice_index)
    return rows, targets[rows] % _ROWS_AT_ONCE
