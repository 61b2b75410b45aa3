"""One driver to a results folder. The kernel lets go of the lock when its holder dies."""

import fcntl
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def hold(path: Path, while_taken: Callable[[], None]) -> Iterator[None]:
    """Take the lock. `while_taken` is called for as long as another process has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        while not _try(file.fileno(), fcntl.LOCK_EX):
            while_taken()
        with suppress(OSError):  # A full disk is reported where it stops real work.
            file.truncate(0)
            file.write(f"process {os.getpid()} on {socket.gethostname()}".encode())
        yield


def holder(path: Path) -> str | None:
    with suppress(FileNotFoundError), path.open() as file:
        if not _try(file.fileno(), fcntl.LOCK_SH):
            return file.read() or "another process"
    return None


def _try(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
