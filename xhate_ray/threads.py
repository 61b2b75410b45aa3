"""How long torch's threads on a CPU wait for each other before they sleep."""

import os

# OpenMP's own 300,000 hold a core for milliseconds. Beside one busy process, that is the core
# that the awaited thread needs, at every operation. With none, every operation must wake a thread.
SPINS = 3000


def spin_briefly() -> None:
    """OpenMP reads this when torch is imported, and a user's own setting stands."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(SPINS))
