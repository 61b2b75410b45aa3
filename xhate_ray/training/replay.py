"""Replay a whole update as a CUDA graph, since at this size launching kernels is most of its time.

A graph needs fixed shapes and addresses. So each batch is filled up with texts that have no target,
and copied into the static tensors of its bucket. On a CPU the same tensors are used without a
graph, which is how all but the capture is tested.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from xhate_ray.models.encoder import Encoder
from xhate_ray.models.pack import IGNORED, Batch, FixedPack, Ints, Pack
from xhate_ray.steps import GpuPath

_TOKEN_STEP, _TEXT_STEP, _WANTED_STEP, _LENGTH_STEP = 128, 8, 32, 256
# Few batches mask more, so the number of tokens alone nearly always picks the bucket.
_MASKED_SHARE_AT_MOST = 0.18


@dataclass
class _Bucket:
    numbers: Tensor
    """All of a batch's tensors, concatenated so that one copy moves them to the device."""
    batch: Batch
    """The batch, as views of `numbers`."""
    is_warm: bool = False
    graph: torch.cuda.CUDAGraph | None = None


class Replays:
    def __init__(self, encoder: Encoder, path: GpuPath = "graphs") -> None:
        self._encoder, self.path = encoder, path
        self._buckets: dict[Hashable, _Bucket] = {}
        self.constants: Hashable = None
        """Any other value that a graph fixes and the caller changes, such as the dropout rate."""

    def run(self, learn: Callable[[Batch], None], batch: Batch) -> None:
        bucket = self._load(batch)
        if not bucket.numbers.is_cuda:
            learn(bucket.batch)
        elif not bucket.is_warm:  # Gradients, Adam's state and workspaces must exist beforehand.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                learn(bucket.batch)
            torch.cuda.current_stream().wait_stream(self._stream)
            bucket.is_warm = True
        else:
            (bucket.graph or self._capture(learn, bucket)).replay()

    def clear(self) -> None:
        self._buckets.clear()

    def _capture(self, learn: Callable[[Batch], None], bucket: _Bucket) -> torch.cuda.CUDAGraph:
        # Nothing that a graph allocates outlives its replay, so all can share one pool.
        pool = next((other.graph.pool() for other in self._buckets.values() if other.graph), None)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool, self._stream):
            learn(bucket.batch)
        bucket.graph = graph
        return graph

    @cached_property
    def _stream(self) -> torch.cuda.Stream:
        return torch.cuda.Stream()

    def _load(self, batch: Batch) -> _Bucket:
        parts, longest = filled(batch, self._encoder)
        sizes, device = [len(part) for part in parts], self._encoder.stock.device
        if (key := (self.constants, longest, *sizes)) not in self._buckets:
            static = torch.empty(sum(sizes), dtype=torch.long, device=device)
            ids, positions, bounds, wanted, targets = static.split(sizes)
            views = Batch(FixedPack(ids, positions, bounds, longest), wanted, targets)
            self._buckets[key] = _Bucket(static, views)
        bucket, numbers = self._buckets[key], torch.from_numpy(np.concatenate(parts))
        pinned = numbers.pin_memory() if bucket.numbers.is_cuda else numbers
        bucket.numbers.copy_(pinned, non_blocking=True)
        return bucket


def replays_for(encoder: Encoder, gpu_path: GpuPath) -> Replays | None:
    if gpu_path == "standard" or not encoder.packs:
        return None
    if gpu_path == "compiled":
        encoder.compile_layers()
    return Replays(encoder, gpu_path)


def filled(batch: Batch, encoder: Encoder) -> tuple[list[Ints], int]:
    """Return padded ids, positions, bounds, wanted tokens and targets, and a bound on lengths."""
    pack, wanted, targets = batch.pack, np.asarray(batch.wanted), np.asarray(batch.targets)
    assert isinstance(pack, Pack)
    texts = _round_up(len(pack.lengths) + 1, _TEXT_STEP)
    fillers = texts - len(pack.lengths)
    tokens = _round_up(len(pack.ids) + fillers, _TOKEN_STEP)
    lengths = np.concatenate([pack.lengths, np.ones(fillers, dtype=np.int64)])
    lengths[-1] += tokens - lengths.sum()
    if np.array_equal(wanted, pack.starts):  # A classifier has logits for every text.
        rows = texts
    else:
        rows = _round_up(max(len(wanted), int(_MASKED_SHARE_AT_MOST * tokens)), _WANTED_STEP)
    parts = [
        _extended(pack.ids, tokens, encoder.pad_id),
        _extended(encoder.positions(pack), tokens, 0),
        np.concatenate([[0], lengths.cumsum()]),
        _extended(wanted, rows, 0),
        _extended(targets, rows, IGNORED),
    ]
    return parts, _round_up(int(lengths.max()), _LENGTH_STEP)


def _round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def _extended(values: Ints, size: int, filler: int) -> Ints:
    return np.concatenate([values, np.full(size - len(values), filler)])
