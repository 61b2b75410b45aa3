"""A scratch folder among the user's files. If its command is killed, the next one removes it."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX, _LOCK = ".xhate-scratch-", "lock"


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    for lock in parent.glob(f"{_PREFIX}*/{_LOCK}"):
        _remove_if_abandoned(lock)
    with tempfile.TemporaryDirectory(
        prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True
    ) as name:
        # The lock gets its name once it is held, so nobody can find it free while we live.
        unnamed, inside = Path(name, f"new-{_LOCK}"), Path(name, "files")
        with unnamed.open("wb") as file:
            with suppress(OSError):  # On a disk without locks, nobody removes the folder.
                fcntl.flock(file, fcntl.LOCK_EX)
                unnamed.rename(unnamed.with_name(_LOCK))
            inside.mkdir()
            yield inside


def _remove_if_abandoned(lock: Path) -> None:
    # The system frees a lock when its process ends, however it ends.
    with suppress(OSError), lock.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(lock.parent)
