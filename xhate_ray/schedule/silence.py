"""How long a trial has given no sign of life, and whether that is too long."""

import time
from collections.abc import Callable

from xhate_ray.heartbeat import START_SECONDS

_SHORTEST_HANG_SECONDS = 5 * 60
_SIGNS_IN_THAT_TIME = 30
_LONGEST_TICK_SECONDS = 5


def seconds_between_signs() -> float:
    return _SHORTEST_HANG_SECONDS / _SIGNS_IN_THAT_TIME


class Silence:
    def __init__(self, earlier_hangs: int, clock: Callable[[], float] = time.monotonic) -> None:
        # It doubles, so that a step that was only slow gets through in the end.
        self._shortest_hang = _SHORTEST_HANG_SECONDS * 2**earlier_hangs
        self._allowed: float = START_SECONDS
        self._clock, self._ticked_at = clock, clock()
        self.seconds = 0.0

    def end(self, next_may_last: float | None = None) -> None:
        """The trial has been heard. By default its next silence may last as long as this could."""
        self.seconds, self._ticked_at = 0.0, self._clock()
        if next_may_last is not None:
            self._allowed = next_may_last

    def tick(self) -> None:
        """Time in which the driver itself stood still does not count: trials wait for it."""
        now = self._clock()
        self.seconds += min(now - self._ticked_at, _LONGEST_TICK_SECONDS)
        self._ticked_at = now

    @property
    def is_hang(self) -> bool:
        return self.seconds > max(self._shortest_hang, self._allowed)
