"""A model whose weights are a pickle is copied as safetensors, once, and only if the user asks.

Everything else reads that copy, so no loader can be led to unpickle a file.
"""

import shutil
import subprocess
import sys
import tempfile
from functools import lru_cache
from pathlib import Path

from xhate_ray.errors import XhateError
from xhate_ray.files import cache_folder, digest_files, flush
from xhate_ray.pretrained.model_files import NEEDED_SUFFIXES, SAFE_WEIGHTS, damaged, weight_files
from xhate_ray.process import heartbeat

MARK = "+pickle"
"""The suffix of a converted model's revision. It tells workers and later runs the user agreed."""


def refusal(location: str) -> XhateError:
    return XhateError(
        f"model {location} has no model.safetensors, and pickled weights are never loaded unasked, "
        "since a pickle can run code. If you trust its source, pass --allow-pickle."
    )


def is_copy(folder: Path) -> bool:
    return folder.parent == _copies()


def safe_copy(folder: Path, hub_revision: str | None) -> Path:
    """Return a safetensors copy of the model, made once. Its folder's name is the revision."""
    pickles = weight_files(folder)
    others = [
        path
        for path in folder.iterdir()
        if path.name.endswith(NEEDED_SUFFIXES)
        and not path.name.endswith((".index.json", ".safetensors"))
    ]
    stamps = tuple((path, path.stat().st_mtime_ns) for path in [*pickles, *others])
    copy = _copies() / f"{hub_revision or _digest(stamps)}{MARK}"
    if copy.exists():
        return copy
    copy.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
        staging = Path(scratch, "model")
        staging.mkdir()
        _unpickle(pickles, staging / SAFE_WEIGHTS)
        for path in others:
            flush(Path(shutil.copyfile(path, staging / path.name)))
        try:
            staging.rename(copy)
        except OSError:
            if not copy.exists():  # If it exists, another trial on this machine made it first.
                raise
    return copy


def _unpickle(pickles: list[Path], target: Path) -> None:
    script = Path(__file__).with_name("unpickle.py")
    words = [sys.executable, "-P", str(script), str(target), *map(str, pickles)]
    with heartbeat.transfer(2 * sum(path.stat().st_size for path in pickles)):
        done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL)
    if done.stdout:
        bad = pickles[int(done.stdout)]
        raise damaged(bad, "it is cut short, or holds more than plain weights")
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["it was killed"]
        raise XhateError(f"{pickles[0]} could not be copied to {_copies()}: {lines[-1]}")
    flush(target)


@lru_cache(maxsize=8)  # A worker calls this for every trial.
def _digest(stamps: tuple[tuple[Path, int], ...]) -> str:
    return digest_files(path for path, _ in stamps)


def _copies() -> Path:
    return cache_folder() / "unpickled"
