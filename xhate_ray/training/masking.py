"""BERT's masking: 15% of subwords are chosen; 80% of those are hidden, 10% swapped, 10% kept."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from xhate_ray.models.pack import Batch, Ints, Pack

_CHOSEN, _HIDDEN, _SWAPPED = 0.15, 0.8, 0.1


@dataclass(frozen=True)
class Masking:
    mask_id: int
    special_ids: Ints
    ordinary_ids: Ints

    @classmethod
    def of(cls, tokenizer: Any) -> Self:
        special = np.array(tokenizer.all_special_ids)
        return cls(tokenizer.mask_token_id, special, np.setdiff1d(range(len(tokenizer)), special))

    def __call__(self, pack: Pack, rng: np.random.Generator) -> Batch:
        ordinary = np.flatnonzero(~np.isin(pack.ids, self.special_ids))
        chosen = ordinary[rng.random(len(ordinary)) < _CHOSEN]
        if len(ordinary) and not len(chosen):  # A very short batch must still teach something.
            chosen = rng.choice(ordinary, 1)
        fate = rng.random(len(chosen))
        swapped = chosen[fate >= 1 - _SWAPPED]
        ids = pack.ids.copy()
        ids[chosen[fate < _HIDDEN]] = self.mask_id
        ids[swapped] = rng.choice(self.ordinary_ids, len(swapped))
        return Batch(Pack(ids, pack.lengths), chosen, pack.ids[chosen])
