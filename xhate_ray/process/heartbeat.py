"""A running step's signs of life, by which the driver tells slow work from a hang.

Long loops call `beat` after each piece of work, and a call that cannot say how far it is runs
under `transfer` or `pause`. A timer thread would not do: it goes on ticking beside a deadlock.
Outside a trial nobody listens, and these functions do nothing.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

START_SECONDS = 30 * 60
"""The time that a step gets to load, compile and give its first two beats."""
_PACES = 10  # A step may be silent for this many times its longest gap between beats so far.
_SLOWEST_BYTES_A_SECOND = 1e6
_SMALL_BYTES = 10e6

T = TypeVar("T")


class Heartbeat:
    def __init__(
        self,
        tell: Callable[[float], None],
        every_seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`tell` is called with the seconds that may pass before the next sign of life."""
        self._tell, self._every_seconds, self._clock = tell, every_seconds, clock
        self._told_at = clock()
        self._beat_at: float | None = None
        self._longest_gap: float | None = None
        self._paused_for = 0.0

    def beat(self) -> None:
        now, had_pace = self._clock(), self._longest_gap is not None
        if self._beat_at is not None:
            self._longest_gap = max(self._longest_gap or 0, now - self._beat_at)
        shows_pace = not had_pace and self._longest_gap is not None
        if shows_pace or now - self._told_at >= self._every_seconds:
            self._give_sign()
        self._beat_at = self._clock()

    def forget_pace(self) -> None:
        had_pace = self._longest_gap is not None
        self._beat_at = self._longest_gap = None
        if had_pace:
            self._give_sign()

    @contextmanager
    def pause(self, seconds: float) -> Iterator[None]:
        began = self._clock()
        self._lengthen_pause(seconds)
        try:
            yield
        finally:
            self._lengthen_pause(-seconds)
            if self._beat_at is not None:  # The pause says nothing of the step's pace.
                now = self._clock()
                self._beat_at = min(now, self._beat_at + now - began)

    def _lengthen_pause(self, seconds: float) -> None:
        if seconds:
            self._paused_for += seconds
            self._give_sign()

    def _give_sign(self) -> None:
        usual = START_SECONDS if self._longest_gap is None else _PACES * self._longest_gap
        self._tell(usual + self._paused_for)
        self._told_at = self._clock()


_current: ContextVar[Heartbeat | None] = ContextVar("heartbeat", default=None)


@contextmanager
def listening(heartbeat: Heartbeat) -> Iterator[None]:
    token = _current.set(heartbeat)
    try:
        yield
    finally:
        _current.reset(token)


def beat() -> None:
    if heartbeat := _current.get():
        heartbeat.beat()


def each(pieces: Iterable[T]) -> Iterator[T]:
    """Yield the pieces of some work, with a beat after each."""
    for piece in pieces:
        yield piece
        beat()


def forget_pace() -> None:
    """Forget the gaps between beats so far, since the work that follows may be far slower."""
    if heartbeat := _current.get():
        heartbeat.forget_pace()


def pause(seconds: float = 0) -> AbstractContextManager[None]:
    """Allow `seconds` more of silence in the block, and leave it out of the gaps between beats."""
    heartbeat = _current.get()
    return heartbeat.pause(seconds) if heartbeat else nullcontext()


def transfer(size: int) -> AbstractContextManager[None]:
    """Allow the block time to read or write `size` bytes, perhaps on a slow shared disk."""
    return pause(size / _SLOWEST_BYTES_A_SECOND if size > _SMALL_BYTES else 0)
