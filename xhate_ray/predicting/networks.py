"""Load an export's weights as the network of its kind, on a device.

A kind is a module with a class `Network(folder, manifest, device)`, which runs one member. It lies
in `predicting/kinds/`, or is the file of the recipe that brings it. It imports torch only where it
runs torch, so that an ONNX export starts quickly and needs few libraries.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from xhate_ray.errors import XhateError, unknown
from xhate_ray.predicting.device import Device
from xhate_ray.predicting.manifest import EXACT, MANIFEST, Manifest
from xhate_ray.reading.passages import Passage
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps import Precision

_KIND_PACKAGES = ("xhate_ray.predicting.kinds", "xhate_ray.recipes")


class Network(Protocol):
    def probabilities(self, passages: Sequence[Passage], languages: Sequence[str]) -> Floats:
        """Return the probability of abuse of each span of each passage, before any offset."""


def choose_device(manifest: Manifest, precision: Precision, name: str | None) -> Device:
    if precision not in (precisions := ("fp32", "bf16", "auto")):
        raise XhateError(unknown("precision", str(precision), precisions))
    if manifest.runtime != EXACT:
        return Device("cpu")
    from xhate_ray.predicting.with_torch import usable_device

    return usable_device(name, precision)


def load_networks(folder: Path, manifest: Manifest, device: Device) -> list[Network]:
    network = _class_of(manifest.kind)
    if network is None:
        raise XhateError(
            f'{folder / MANIFEST}: this xhate-ray has no kind of model called "{manifest.kind}".'
        )
    return [network(member, manifest, device) for member in manifest.members(folder)]


def _class_of(kind: str) -> Callable[[Path, Manifest, Device], Network] | None:
    for package in _KIND_PACKAGES:
        if kind.isidentifier() and find_spec(f"{package}.{kind}"):
            return getattr(import_module(f"{package}.{kind}"), "Network", None)
    return None
