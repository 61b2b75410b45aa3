"""Is a node fit for this sweep? Each finding names a cause and its cure."""

import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from xhate_ray import pretrained
from xhate_ray.data import corpus_sources
from xhate_ray.errors import XhateError
from xhate_ray.sweep.capacity import Node
from xhate_ray.sweep.installation import versions
from xhate_ray.sweep.order import Expectation

_SCRATCH_BYTES = 200e6
_REINSTALL = "Run `ray up` again, or install the same version there and restart its Ray."


@contextmanager
def expecting(
    folder: Path, models: Iterable[pretrained.Pretrained], corpora: Iterable[str]
) -> Iterator[Expectation]:
    # A new name each time, so that a copy of the folder is not taken for the folder.
    token = folder / f".seen-{uuid.uuid4().hex}"
    token.touch()
    try:
        yield Expectation(versions(), token, tuple(models), tuple(corpora))
    finally:
        token.unlink(missing_ok=True)


def problems_on(node: Node, expected: Expectation, uses_gpus: bool, download: bool) -> list[str]:
    there: Any = NodeAffinitySchedulingStrategy(node.id, soft=False)
    # A process that has counted the GPUs would go on seeing them all, so no trial may reuse it.
    task: Any = ray.remote(num_cpus=0, max_calls=1, scheduling_strategy=there)(problems_here)
    try:
        found: list[str] = ray.get(task.remote(expected, node.gpus * uses_gpus, download))
    except (ray.exceptions.TaskUnschedulableError, ray.exceptions.NodeDiedError):
        return []  # It has left, and is checked again if it comes back.
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        return [f"it cannot run xhate-ray ({cause}). {_REINSTALL}"]
    return found


def problems_here(expected: Expectation, gpus: int, download: bool = True) -> list[str]:
    found = [*_installation(expected), *_folder(expected.token), *_gpus(gpus), *_scratch()]
    for location in expected.corpora:
        if corpus_sources.why_absent(location):
            found.append(f"it cannot see the corpus {location}. Move that to the shared folder.")
    for model in expected.models:
        found += _model(model, download)
    return found


def _installation(expected: Expectation) -> Iterator[str]:
    for name, version in versions().items():
        # The part after "+" names a build: a head without a GPU may have another.
        if version.partition("+")[0] != expected.versions.get(name, "").partition("+")[0]:
            theirs = expected.versions.get(name)
            yield f"its {name} is {version} and the driver's is {theirs}. {_REINSTALL}"


def _folder(token: Path) -> Iterator[str]:
    out = token.parent
    if not token.exists():
        yield (
            f"it does not see the driver's {out}. "
            "Put --out in a folder that all nodes mount at the same path."
        )
        return
    try:
        tempfile.NamedTemporaryFile(dir=out).close()
    except OSError as error:
        yield f"it cannot write to {out}: {error.strerror}. Mend the mount or its permissions."


def _gpus(claimed: int) -> Iterator[str]:
    if claimed and (usable := _usable_gpus()) < claimed:
        yield (
            f"Ray counts {claimed} GPU(s) there, but torch can use {usable}. "
            "Mend the driver or install a CUDA build of torch; or pass --device cpu."
        )


@cache
def _usable_gpus() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _scratch() -> Iterator[str]:
    scratch = tempfile.gettempdir()
    if (free := shutil.disk_usage(scratch).free) < _SCRATCH_BYTES:
        yield f"{scratch}, where Ray keeps its logs, has only {free / 1e6:.0f} MB free. Make room."


def _model(model: pretrained.Pretrained, download: bool) -> Iterator[str]:
    if pretrained.find(model.location, model.revision):
        return
    if pretrained.is_folder(model.location):
        yield f"{pretrained.why_absent(model.location)} Put it in the shared folder."
    elif not download:
        yield f"it lacks the model {model.location}. Point its HF_HOME to a shared cache."
    else:
        try:
            pretrained.fetch(model.location, model.revision)
        except XhateError as error:
            yield f"{error} Or point HF_HOME there to a shared cache."
