"""How many CPU threads compute, and how long they spin while they wait for each other."""

import os

# OpenMP's own 300,000 hold a core for milliseconds. Beside one busy process, that is the core
# that the awaited thread needs, at every operation. With none, every operation must wake a thread.
SPINS = 3000


def spin_briefly() -> None:
    """Set OpenMP's spin count, unless the user has. Call this before torch is imported."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(SPINS))


def available() -> int:
    """Return how many cores this process may use. As in torch, OMP_NUM_THREADS sets that."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else len(os.sched_getaffinity(0))
