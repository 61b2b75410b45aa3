"""Token ids, and the order in which texts are batched."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from xhate_ray.errors import is_out_of_memory
from xhate_ray.models.loading import load_tokenizer
from xhate_ray.models.pack import Batch, Ints
from xhate_ray.process import heartbeat

Tokens = Sequence[NDArray[np.int32]]
B = TypeVar("B", list[int], Batch)
T = TypeVar("T")

_TOKENISED_AT_ONCE = 2048


@lru_cache(maxsize=32)  # A reused worker tokenises the same sets in every trial.
def tokenise(tokenizer_folder: Path, texts: tuple[str, ...], max_tokens: int) -> Tokens:
    tokenizer = load_tokenizer(tokenizer_folder)
    tokens: list[NDArray[np.int32]] = []
    for start in range(0, len(texts), _TOKENISED_AT_ONCE):
        chunk = list(texts[start : start + _TOKENISED_AT_ONCE])
        encoded = tokenizer(chunk, truncation=True, max_length=max_tokens)["input_ids"]
        tokens += [np.array(ids, dtype=np.int32) for ids in encoded]
        heartbeat.beat()
    return tokens


def updates_per_epoch(texts: int, batch_size: int) -> int:
    return -(-texts // batch_size)


def training_batch(texts: int, batch_size: int, seed: int, update: int) -> Ints:
    """Return the indices of one update's texts. A resumed run gets the same ones."""
    epoch, batch = divmod(update, updates_per_epoch(texts, batch_size))
    return _shuffled(texts, seed, epoch)[batch * batch_size : (batch + 1) * batch_size]


@lru_cache(maxsize=1)
def _shuffled(texts: int, seed: int, epoch: int) -> Ints:
    return np.random.default_rng([seed, epoch]).permutation(texts)


def evaluation_batches(tokens: Tokens, on_gpu: bool) -> Iterator[list[int]]:
    """Yield batches of text indices, longest texts first, within a budget of padded tokens."""
    budget = 32_768 if on_gpu else 2048
    batch: list[int] = []
    for text in sorted(range(len(tokens)), key=lambda text: -len(tokens[text])):
        if batch and (len(batch) + 1) * len(tokens[batch[0]]) > budget:
            yield batch
            batch = []
        batch.append(text)
    if batch:
        yield batch


def halving(run: Callable[[B], T], batches: Iterable[B]) -> Iterator[tuple[B, T]]:
    """Yield each batch with its result. One that does not fit the memory is run in halves."""
    for batch in heartbeat.each(list(batches)):
        try:
            result = run(batch)
        except RuntimeError as error:
            if not is_out_of_memory(error) or len(halves := _halves(batch)) < 2:
                raise
        else:
            yield batch, result
            continue
        # Only here has the error let go of the first attempt's tensors.
        yield from halving(run, halves)


def _halves(batch: B) -> list[B]:
    if isinstance(batch, Batch):
        return [part for part, _ in batch.split(2)]
    middle = len(batch) // 2
    return [part for part in (batch[:middle], batch[middle:]) if part]
