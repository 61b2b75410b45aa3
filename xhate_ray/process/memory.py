"""How a process that runs a model treats the host's memory. None of it changes a result."""

import ctypes
import gc
import os
import platform
from collections.abc import Hashable
from functools import cache
from typing import Any

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # Parameters of mallopt.
_USUAL_SLACK = 2**17

kept: dict[Hashable, Any] = {}
"""The one model that a worker keeps between jobs. Clear this before loading another."""


def keep_within_trial() -> None:
    _freeze_imports()
    # Each pack has a shape of its own, and oneDNN would keep 1,024 kernels of 0.7 MB for them.
    for setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(setting, "96")
    # glibc returns large blocks to the kernel, and each update would fault them in again.
    if _GLIBC:
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
        _GLIBC.mallopt(_TOP_PAD, 2**27)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 2**25)


def give_back() -> None:
    """Return freed memory to the operating system. Fragments would pile up over a long run."""
    gc.collect()
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def end_trial() -> None:
    """Give back the heap of the trial's thread too, which `malloc_trim` does not shrink.

    Tune runs each trial in a new thread, so a worker would otherwise keep up to 16 full heaps.
    """
    give_back()
    if _GLIBC:
        _GLIBC.mallopt(_TRIM_THRESHOLD, _USUAL_SLACK)
        _GLIBC.mallopt(_TOP_PAD, _USUAL_SLACK)
        bytearray(2**20)  # A heap shrinks only when a large block of it is freed.


@cache
def _freeze_imports() -> None:
    # Otherwise each collection after a trial walks all that torch and transformers have imported.
    gc.freeze()
