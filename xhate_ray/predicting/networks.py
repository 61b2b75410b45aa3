"""Load an export's weights as the network of its kind, on a device.

A network imports torch only where it runs torch, so that an ONNX export starts quickly and needs
few libraries.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import save_file
from scipy.special import expit

from xhate_ray.errors import XhateError, unknown
from xhate_ray.models.heads import HEADS
from xhate_ray.models.logistic_head import Heads, LogisticHead, kind_arrays, load_kinds
from xhate_ray.predicting.device import Device
from xhate_ray.predicting.manifest import (
    EXACT,
    HEAD_WEIGHTS,
    KIND_WEIGHTS,
    MANIFEST,
    Manifest,
    adapted_head_file,
)
from xhate_ray.predicting.with_onnx import OnnxEmbedder, OnnxLinearClassifier
from xhate_ray.reading.passages import Passage
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps import Precision
from xhate_ray.steps.candidate import LINEAR
from xhate_ray.steps.kinds import Kind

if TYPE_CHECKING:
    from xhate_ray.predicting.with_torch import TorchEmbedder


class Network(Kind):
    """One member of an export. A recipe may bring a kind of its own."""

    @abstractmethod
    def __init__(self, folder: Path, manifest: Manifest, device: Device) -> None: ...

    @abstractmethod
    def probabilities(self, passages: Sequence[Passage], languages: Sequence[str]) -> Floats:
        """Return the probability of abuse of each span of each passage, before any offset.

        A network with kinds of abuse has a further column for each, given that it is abuse.
        """


class FinetunedNetwork(Network):
    kind = "finetuned"

    def __init__(self, folder: Path, manifest: Manifest, device: Device) -> None:
        if manifest.head not in HEADS:
            raise XhateError(f"{folder}: {unknown('head', manifest.head, HEADS)}")
        self._run: Callable[[Sequence[Passage]], Floats]
        if manifest.runtime != EXACT and manifest.head == LINEAR:
            self._run = OnnxLinearClassifier(folder).probabilities
        else:
            from xhate_ray.predicting.with_torch import TorchClassifier

            self._run = TorchClassifier(
                folder, manifest.head, manifest.runtime, device
            ).probabilities

    def probabilities(self, passages: Sequence[Passage], languages: Sequence[str]) -> Floats:
        return self._run(passages)


class LogisticNetwork(Network):
    """An encoder with a logistic head on its mean, and one more for each adapted language."""

    kind = "logistic"

    def __init__(self, folder: Path, manifest: Manifest, device: Device) -> None:
        self._embedder = _embedder(folder, manifest, device)
        self._general = LogisticHead.load(folder / HEAD_WEIGHTS)
        self._heads = {x: LogisticHead.load(adapted_head_file(folder, x)) for x in manifest.adapted}
        self._kinds = [*load_kinds(folder / KIND_WEIGHTS, manifest.kinds_of_abuse).values()]
        heads = self._general, *self._heads.values(), *self._kinds
        if any(len(head.weights) != self._embedder.width for head in heads):
            raise XhateError(f"{folder}: its heads are not its encoder's. Restore it from a copy.")

    def probabilities(self, passages: Sequence[Passage], languages: Sequence[str]) -> Floats:
        heads = (self._heads.get(language, self._general) for language in languages)
        logits = [
            np.column_stack([one.logits(vectors) for one in (head, *self._kinds)])
            for head, vectors in zip(heads, self._embedder.vectors(passages), strict=True)
        ]
        found: Floats = expit(np.concatenate(logits))
        return found

    @staticmethod
    def write_heads(heads: Heads, folder: Path) -> None:
        heads.abusive.save(folder / HEAD_WEIGHTS)
        if heads.kinds:
            save_file(kind_arrays(heads.kinds), folder / KIND_WEIGHTS)


def _embedder(folder: Path, manifest: Manifest, device: Device) -> "OnnxEmbedder | TorchEmbedder":
    if manifest.runtime != EXACT:
        return OnnxEmbedder(folder)
    from xhate_ray.predicting.with_torch import TorchEmbedder

    return TorchEmbedder(folder, device)


def choose_device(manifest: Manifest, precision: Precision, name: str | None) -> Device:
    if precision not in (precisions := ("fp32", "bf16", "auto")):
        raise XhateError(unknown("precision", str(precision), precisions))
    if manifest.runtime != EXACT:
        return Device("cpu")
    from xhate_ray.predicting.with_torch import usable_device

    return usable_device(name, precision)


def load_networks(folder: Path, manifest: Manifest, device: Device) -> list[Network]:
    if manifest.kind not in Network.kinds():
        import_module("xhate_ray.recipes.known")  # Only now, since a server lacks their libraries.
    if not (network := Network.kinds().get(manifest.kind)):
        raise XhateError(
            f'{folder / MANIFEST}: this xhate-ray has no kind of model called "{manifest.kind}".'
        )
    return [network(member, manifest, device) for member in manifest.members(folder)]
