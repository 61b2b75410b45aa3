"""Try a model before the sweep, in a process of its own: the driver never imports torch."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from xhate_ray import pretrained
from xhate_ray.errors import XhateError
from xhate_ray.files import cache_folder
from xhate_ray.pretrained import Pretrained
from xhate_ray.steps import digest
from xhate_ray.store.installation import versions

_SECONDS_AT_MOST = 1800  # Seconds are usual, but a slow shared disk takes minutes.


def check_model(model: Pretrained, mlm: bool = False) -> None:
    """Raise unless this machine's copy can be fine-tuned, and adapted too if `mlm` is set."""
    if _pass_file(model, mlm=True).exists() or _pass_file(model, mlm).exists():
        return
    folder = pretrained.fetch(model.location, model.revision)
    if problem := _problem(folder, mlm):
        raise XhateError(f"model {model.location} cannot be used: {problem}")
    remember_pass(model, mlm)


def remember_pass(model: Pretrained, mlm: bool) -> None:
    path = _pass_file(model, mlm)
    with suppress(OSError):  # Without a cache the model is only tried again.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def _pass_file(model: Pretrained, mlm: bool) -> Path:
    return cache_folder() / "tried-models" / digest([model.revision, mlm, versions()])


def _problem(folder: Path, mlm: bool) -> str | None:
    words = [sys.executable, "-P", "-m", "xhate_ray.training.tryout", str(folder)]
    if mlm:
        words.append("--mlm")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),  # It runs this very code.
        "PYTHONUTF8": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }
    try:
        done = subprocess.run(
            words,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS_AT_MOST,
        )
    except subprocess.TimeoutExpired:
        return f"one update did not end in {_SECONDS_AT_MOST // 60} minutes. Can {folder} be read?"
    if done.returncode < 0:
        return (
            f"the process that tried it died of signal {-done.returncode}. "
            "Does this machine have the memory to load it?"
        )
    if done.returncode:
        return done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return None
