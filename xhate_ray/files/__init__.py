"""File plumbing: writes that happen whole or not at all, text, and digests."""

import hashlib
import itertools
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from xhate_ray.errors import XhateError
from xhate_ray.process import heartbeat


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write to. It takes the place of `path` once it is on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield partial
        flush(partial)
        partial.replace(path)
    except OSError as error:
        if error.filename and str(error.filename) != str(partial):
            raise
        # A failed write names no file, and the scratch name would mean nothing to the user.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def read_start(path: Path, characters: int) -> str:
    """Read the first `characters` of a user's UTF-8 file, with `\\n` for every kind of line end."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(characters)
    except UnicodeDecodeError:
        raise XhateError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise XhateError(f"{path}: {error.strerror}.") from None


def read_text(path: Path, most_megabytes: int = 64) -> str:
    most = most_megabytes * 10**6
    text = read_start(path, most + 1)
    if len(text) > most:
        raise XhateError(
            f"{path} is larger than {most_megabytes} MB, the limit for this kind of file. "
            "Is it the right one?"
        )
    return text


def flush(path: Path) -> None:
    """Sync a file or folder to disk. Without this, a power cut can leave a renamed file empty."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with heartbeat.transfer(os.fstat(descriptor).st_size):
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def digest_files(paths: Iterable[Path]) -> str:
    """Return a SHA-256 of the files' contents, in the order of their paths."""
    total = hashlib.sha256()
    for path in sorted(paths):
        with path.open("rb") as file, heartbeat.transfer(path.stat().st_size):
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "xhate-ray"


KEPT = "kept"


def keep_aside(path: Path) -> Path:
    """Rename `tables.tex` to the first free one of `tables.kept1.tex`, `tables.kept2.tex`, ..."""
    names = (path.with_name(f"{path.stem}.{KEPT}{n}{path.suffix}") for n in itertools.count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))
