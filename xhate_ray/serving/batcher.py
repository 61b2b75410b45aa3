"""Answer many requests from one model, in shared batches.

Requests take turns, a window at a time, so a large one delays a small one by a batch at most.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from xhate_ray.predicting.answers import Answered
from xhate_ray.predicting.predictor import Predictor, ReadText
from xhate_ray.reading.passages import Passage
from xhate_ray.scoring.metrics import Floats

MOST_REQUESTS = 128
"""At most this many requests may be waiting or in progress."""
# A request above the first size is large. All large requests together may not exceed the second.
_SMALL_CHARACTERS, _MOST_LARGE_CHARACTERS = 2_000, 400_000
# Enough to keep the hardware busy, and few enough that a new request soon has its turn.
_TOKENS_ON_CPU, _TOKENS_ON_GPU = 384, 16_384
_SECONDS_OF_A_STUCK_BATCH, _SECONDS_FOR_A_PROBE = 30, 10

T = TypeVar("T")


class BusyError(Exception):
    pass


class ModelError(Exception):
    """Its message names only the kind of fault, since the model's own might quote a text."""


@dataclass
class _Job:
    predictor: Predictor
    waiting: deque[tuple[Passage, str]]
    done: asyncio.Future[None]
    probabilities: list[Floats] = field(default_factory=list)


class Batcher:
    """A queue of requests on the event loop. The model and the tokenizer have a thread each."""

    def __init__(self) -> None:
        self._model_thread, self._tokenizer_thread = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._jobs: deque[_Job] = deque()
        self._has_jobs = asyncio.Event()
        self.requests = self._large_characters = 0
        self._batch_began: float | None = None
        self._has_failed = False
        self._probe: asyncio.Task[bool] | None = None

    async def answers(
        self, predictor: Predictor, texts: Sequence[str], language: str | None
    ) -> list[Answered]:
        characters = sum(map(len, texts))
        large = characters if characters > _SMALL_CHARACTERS else 0
        if (
            self.requests >= MOST_REQUESTS
            or self._large_characters + large > _MOST_LARGE_CHARACTERS
        ):
            raise BusyError
        self.requests += 1
        self._large_characters += large
        try:
            return await self._answers(predictor, texts, language, is_large=bool(large))
        finally:
            self.requests -= 1
            self._large_characters -= large

    async def is_healthy(self, predictor: Predictor) -> bool:
        """Return whether the model answers. Unless a batch is showing that, it is given a text."""
        if self._batch_began is not None:
            if time.monotonic() - self._batch_began > _SECONDS_OF_A_STUCK_BATCH:
                return False
            if not self._has_failed:
                return True
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._answers_a_text(predictor))
        return await asyncio.shield(self._probe)

    async def run(self) -> None:
        while await self._has_jobs.wait():
            if self._jobs:
                await self._take_a_turn()
            else:
                self._has_jobs.clear()

    async def _take_a_turn(self) -> None:
        if not (taken := list(self._next_batch())):
            return
        jobs, windows = zip(*taken, strict=True)
        try:
            found = await self._run_batch(jobs[0].predictor, windows)
        except Exception as error:
            for job in jobs:
                if not job.done.done():
                    job.done.set_exception(ModelError(type(error).__name__))
            return
        for job, probability in zip(jobs, found, strict=True):
            job.probabilities.append(probability)
        for job in jobs:
            if not job.waiting and not job.done.done():
                job.done.set_result(None)

    async def _run_batch(
        self, predictor: Predictor, windows: Sequence[tuple[Passage, str]]
    ) -> list[Floats]:
        loop, self._batch_began = asyncio.get_running_loop(), time.monotonic()
        try:
            found = await loop.run_in_executor(self._model_thread, predictor.probabilities, windows)
            if not np.isfinite(np.concatenate(found)).all():
                raise FloatingPointError
        except Exception:
            self._has_failed = True
            raise
        finally:
            self._batch_began = None
        self._has_failed = False
        return found

    async def _answers_a_text(self, predictor: Predictor) -> bool:
        try:
            async with asyncio.timeout(_SECONDS_FOR_A_PROBE):
                await self._answers(predictor, ["Hello."], None, is_large=False)
        except Exception:
            return False
        return True

    async def _answers(
        self, predictor: Predictor, texts: Sequence[str], language: str | None, is_large: bool
    ) -> list[Answered]:
        read = await self._call(is_large, partial(predictor.read, texts, [language] * len(texts)))
        windows = deque((window, text.language) for text in read for window in text.passages.all)
        job = _Job(predictor, windows, asyncio.get_running_loop().create_future())
        if windows:
            self._jobs.append(job)
            self._has_jobs.set()
            await job.done
        return await self._call(is_large, partial(_answered, predictor, read, job.probabilities))

    async def _call(self, is_large: bool, work: Callable[[], T]) -> T:
        """Keep a large request's work off the event loop, where it would hold up the others."""
        if is_large:
            return await asyncio.get_running_loop().run_in_executor(self._tokenizer_thread, work)
        return work()

    def _next_batch(self) -> Iterator[tuple[_Job, tuple[Passage, str]]]:
        """Take windows in turn, until the batch is full or a job has another model."""
        tokens, predictor = 0, self._jobs[0].predictor
        budget = _TOKENS_ON_CPU if predictor.device.name == "cpu" else _TOKENS_ON_GPU
        while self._jobs and tokens < budget and self._jobs[0].predictor is predictor:
            job = self._jobs.popleft()
            if job.done.done():  # Its client has left.
                continue
            window = job.waiting.popleft()
            tokens += len(window[0].ids)
            if job.waiting:
                self._jobs.append(job)
            yield job, window


def _answered(
    predictor: Predictor, read: list[ReadText], probabilities: list[Floats]
) -> list[Answered]:
    found = iter(probabilities)
    return [predictor.answered(text, [next(found) for _ in text.passages.all]) for text in read]
