"""A text that is longer than a model reads, as overlapping windows of tokens."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def windows(tokenizer: Any, text: str, max_tokens: int) -> Iterator[NDArray[np.int32]]:
    """Each has the special tokens of a whole text, and shares half its tokens with the one before.

    So any passage of half a window stands whole in one of them. The last ends with the text.
    """
    encoded = tokenizer(text, truncation=False, return_special_tokens_mask=True, verbose=False)
    ids = np.array(encoded["input_ids"], dtype=np.int32)
    if len(ids) <= max_tokens:
        yield ids
        return
    own = np.flatnonzero(np.array(encoded["special_tokens_mask"]) == 0)
    del encoded
    opening, body, closing = np.split(ids, [own[0], own[-1] + 1])
    size = max_tokens - len(opening) - len(closing)
    last = len(body) - size
    for start in (*range(0, last, max(1, size // 2)), last):
        yield np.concatenate([opening, body[start : start + size], closing])
