"""A fine-tuned encoder with its head."""

from collections.abc import Callable, Sequence
from pathlib import Path

from xhate_ray.errors import XhateError, unknown
from xhate_ray.models.heads import HEADS
from xhate_ray.predicting.device import Device
from xhate_ray.predicting.manifest import EXACT, Manifest
from xhate_ray.predicting.with_onnx import OnnxLinearClassifier
from xhate_ray.reading.passages import Passage
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps.candidate import LINEAR


class Network:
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
