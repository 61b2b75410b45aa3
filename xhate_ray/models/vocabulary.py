"""Train only the embedding rows that the data holds.

A row that no text uses gets no gradient, and Adam without weight decay never moves it. Leaving
those rows out is therefore exact, and takes XLM-R from 278M parameters to about 98M.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xhate_ray.models.pack import Ints


class UsedRows(nn.Embedding):
    """Stands in for an embedding table and takes the same token ids."""

    ids: Tensor
    row_of_id: Tensor

    def __init__(self, full: nn.Embedding, ids: Ints) -> None:
        pad_id = full.padding_idx
        used = torch.as_tensor(np.union1d(ids, [pad_id or 0]))
        # Any other id points past the end, and so fails instead of reading a wrong row.
        row_of_id = torch.full((full.num_embeddings,), len(used))
        row_of_id[used] = torch.arange(len(used))
        rows = full.weight.detach()[used]
        pad_row = None if pad_id is None else int(row_of_id[pad_id])
        super().__init__(len(rows), full.embedding_dim, pad_row, _weight=rows)
        self.register_buffer("ids", used, persistent=False)
        self.register_buffer("row_of_id", row_of_id, persistent=False)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(self.row_of_id[input])


@contextmanager
def only_rows(stock: Any, ids: Ints) -> Iterator[None]:
    """Cut a model's vocabulary to `ids`. On leaving, write the rows back into the full table."""
    full = stock.get_input_embeddings()
    if type(full) is not nn.Embedding:  # A subclass may compute more than a look-up.
        yield
        return
    used = UsedRows(full, ids)
    stock.set_input_embeddings(used)
    yield
    with torch.no_grad():
        full.to(used.weight.device).weight[used.ids] = used.weight
    stock.set_input_embeddings(full)
