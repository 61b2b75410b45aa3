"""How long a trial has given no sign of life, and whether that is too long."""

import time
from collections.abc import Callable

from xhate_ray.process.heartbeat import START_SECONDS

_SHORTEST_HANG_SECONDS = 5 * 60
SECONDS_BETWEEN_SIGNS = _SHORTEST_HANG_SECONDS / 30
_LONGEST_TICK_SECONDS = 5


class Silence:
    def __init__(self, earlier_hangs: int, clock: Callable[[], float] = time.monotonic) -> None:
        # The limit doubles with each hang, so that a step that was only slow finishes in the end.
        self._shortest_hang = _SHORTEST_HANG_SECONDS * 2**earlier_hangs
        self._allowed: float = START_SECONDS
        self._clock, self._ticked_at = clock, clock()
        self.seconds = 0.0

    def end(self, next_may_last: float | None = None) -> None:
        """Reset the count after a heartbeat. `next_may_last` sets a new limit for the silence."""
        self.seconds, self._ticked_at = 0.0, self._clock()
        if next_may_last is not None:
            self._allowed = next_may_last

    def tick(self) -> None:
        """Count the time since the last tick, but not a driver's stall, which trials wait out."""
        now = self._clock()
        self.seconds += min(now - self._ticked_at, _LONGEST_TICK_SECONDS)
        self._ticked_at = now

    @property
    def is_hang(self) -> bool:
        return self.seconds > max(self._shortest_hang, self._allowed)
