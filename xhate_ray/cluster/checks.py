"""Check that a node can run this sweep. Each problem found names its cause and its fix."""

import os
import shutil
import sysconfig
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from xhate_ray import pretrained
from xhate_ray.cluster import card_check
from xhate_ray.cluster.capacity import Node
from xhate_ray.data import corpus_sources
from xhate_ray.errors import XhateError
from xhate_ray.files import shared_disk
from xhate_ray.steps import GpuPath, Precision
from xhate_ray.store.installation import versions

_SCRATCH_BYTES = 200e6
_SECONDS_TO_ANSWER, _SECONDS_TO_DOWNLOAD = 300, 3600
_REINSTALL = "Run `ray up` again, or install the same version there and restart its Ray."

T = TypeVar("T")


@dataclass(frozen=True)
class Expectation:
    """What every node must have in common with the driver."""

    versions: dict[str, str]
    token: Path
    """A file that the driver has just made in the results folder."""
    models: tuple[pretrained.Pretrained, ...]
    corpora: tuple[str, ...]


@dataclass(frozen=True)
class Findings:
    of_node: list[str] = field(default_factory=list)
    of_cards: dict[str, str] = field(default_factory=dict)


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


def problems_on(node: Node, expected: Expectation, download: bool) -> list[str]:
    seconds = _SECONDS_TO_DOWNLOAD if download else _SECONDS_TO_ANSWER
    try:
        return _call_on(node, seconds, problems_here, expected, download) or []
    except XhateError as error:
        return [str(error)]


def problems_of_gpus(node: Node, precision: Precision, gpu_path: GpuPath) -> Findings:
    try:
        seconds = card_check.MOST_SECONDS + _SECONDS_TO_ANSWER
        return _call_on(node, seconds, _gpus_here, node.gpus, precision, gpu_path) or Findings()
    except XhateError as error:
        return Findings([str(error)])


def problems_here(expected: Expectation, download: bool = True) -> list[str]:
    found = [*_installation(expected), *_folder(expected.token), *_scratch()]
    for location in expected.corpora:
        if os.path.isabs(location):
            shared_disk.refresh(Path(location))
        if corpus_sources.why_absent(location):
            found.append(f"it cannot see the corpus {location}. Move that to the shared folder.")
    for model in expected.models:
        found += _model(model, download)
    return found


def _call_on(node: Node, seconds: float, function: Callable[..., T], *arguments: Any) -> T | None:
    """Call a function on a node. Return None if it has left; it is checked again if it returns."""
    there: Any = NodeAffinitySchedulingStrategy(node.id, soft=False)
    # A process that Ray gave no GPU sees them all, so no trial may reuse it.
    task: Any = ray.remote(num_cpus=0, max_calls=1, scheduling_strategy=there)(function)
    try:
        answer: T = ray.get(task.remote(*arguments), timeout=seconds)
    except (ray.exceptions.TaskUnschedulableError, ray.exceptions.NodeDiedError):
        return None
    except ray.exceptions.GetTimeoutError:
        raise XhateError(f"it gave no answer in {seconds} s. Check its mounts and load.") from None
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise XhateError(f"it cannot run xhate-ray ({cause}). {_REINSTALL}") from None
    return answer


def _gpus_here(count: int, precision: Precision, gpu_path: GpuPath) -> Findings:
    if gpu_path == "compiled" and (problem := compiler_problem()):
        return Findings([problem])
    return Findings(of_cards=card_check.problems_of_cards(count, precision, gpu_path))


def _installation(expected: Expectation) -> Iterator[str]:
    for name, version in versions().items():
        # The part after "+" names a build: a head without a GPU may have another.
        if version.partition("+")[0] != expected.versions.get(name, "").partition("+")[0]:
            theirs = expected.versions.get(name)
            yield f"its {name} is {version} and the driver's is {theirs}. {_REINSTALL}"


def _folder(token: Path) -> Iterator[str]:
    out = token.parent
    if not shared_disk.exists(token):
        yield (
            f"it does not see the driver's {out}. "
            "Put --out in a folder that all nodes mount at the same path."
        )
        return
    try:
        tempfile.NamedTemporaryFile(dir=out).close()
    except OSError as error:
        yield f"it cannot write to {out}: {error.strerror}. Mend the mount or its permissions."


def _scratch() -> Iterator[str]:
    scratch = tempfile.gettempdir()
    if (free := shutil.disk_usage(scratch).free) < _SCRATCH_BYTES:
        yield f"{scratch}, where Ray keeps its logs, has only {free / 1e6:.0f} MB free. Make room."


def _model(model: pretrained.Pretrained, download: bool) -> Iterator[str]:
    if pretrained.find(model.location, model.revision):
        return
    _refresh_model(model.location)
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


def _refresh_model(location: str) -> None:
    """Drop the mount's cached view of a model, which another host may just have written."""
    if pretrained.is_folder(location):
        shared_disk.refresh(Path(location))
        return
    from huggingface_hub.constants import HF_HUB_CACHE

    for name in shared_disk.names_in(Path(HF_HUB_CACHE)):
        if name.endswith(f"--{Path(location).name}"):
            shared_disk.refresh(Path(HF_HUB_CACHE, name))


def compiler_problem() -> str | None:
    """Return what this machine lacks and how to get it, or None if it lacks nothing."""
    named = os.environ.get("CC")  # Triton looks in the same order.
    if named and not shutil.which(named):
        lack, cure = f'the C compiler "{named}" that CC names', "Correct or unset CC"
    elif not (named or shutil.which("gcc") or shutil.which("clang")):
        lack, cure = "a C compiler", "Install gcc (apt install build-essential)"
    elif not (header := Path(sysconfig.get_path("include"), "Python.h")).exists():
        lack = f"Python's headers ({header})"
        cure = f"Install them (apt install python{sysconfig.get_python_version()}-dev)"
    else:
        return None
    return f"--gpu-path compiled needs {lack}. {cure}, or pass --gpu-path graphs."
