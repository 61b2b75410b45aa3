"""The weights of an export, loaded: from windows of tokens to their probabilities."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from xhate_ray.errors import XhateError, first_line
from xhate_ray.export.manifest import EXACT, HEAD_WEIGHTS, Manifest, adapted_head_file
from xhate_ray.export.windows import Ids
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.embedder import Embedder
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder, load_tensors
from xhate_ray.models.pack import Pack
from xhate_ray.scoring.metrics import Floats
from xhate_ray.training.batches import evaluation_batches
from xhate_ray.training.logistic import Head


class Network(Protocol):
    def probabilities(self, windows: Sequence[Ids], languages: Sequence[str]) -> Floats: ...


class Device:
    def __init__(self, name: str, bf16: bool = False) -> None:
        self.name, self._bf16 = name, bf16

    def outputs(self, model: nn.Module, windows: Sequence[Ids]) -> torch.Tensor:
        """On the CPU, in the windows' order."""
        batches = list(evaluation_batches(windows, on_gpu=self.name != "cpu"))
        kind = torch.device(self.name).type
        with torch.no_grad(), torch.autocast(kind, torch.bfloat16, enabled=self._bf16):
            found = [model(Pack.of([windows[one] for one in batch])) for batch in batches]
        return torch.cat(found).float().cpu()[np.argsort(np.concatenate(batches))]


class Finetuned:
    """An ensemble's members are averaged."""

    def __init__(self, folder: Path, manifest: Manifest, device: Device) -> None:
        self._device = device
        self._members = [
            load_member(member, manifest.head, manifest.runtime).to(device.name)
            for member in manifest.members(folder)
        ]

    def probabilities(self, windows: Sequence[Ids], languages: Sequence[str]) -> Floats:
        logits = (self._device.outputs(member, windows) for member in self._members)
        mean: Floats = np.mean([one.softmax(dim=1)[:, 1].numpy() for one in logits], axis=0)
        return mean


class Quick:
    """One encoder, and for each language an offset or a head of its own."""

    def __init__(self, folder: Path, manifest: Manifest, device: Device) -> None:
        self._device = device
        self._embedder = Embedder(_encoder(folder, manifest.runtime)).to(device.name).eval()
        self._first = first = Head.load(folder / HEAD_WEIGHTS)
        self._heads = {name: first.shifted(offset) for name, offset in manifest.offsets.items()}
        self._heads |= {x: Head.load(adapted_head_file(folder, x)) for x in manifest.adapted}
        if any(
            len(h.weights) != self._embedder.encoder.width for h in (first, *self._heads.values())
        ):
            raise XhateError(f"{folder}: its heads are not its encoder's. Restore it from a copy.")

    def probabilities(self, windows: Sequence[Ids], languages: Sequence[str]) -> Floats:
        vectors = self._device.outputs(self._embedder, windows).numpy()
        heads = (self._heads.get(language, self._first) for language in languages)
        found: Floats = expit([head.logits(v) for head, v in zip(heads, vectors, strict=True)])
        return found


def head_of(model: Classifier) -> nn.Module:
    """All but the encoder, under the names that it has in the model."""
    return nn.ModuleDict({"features": model.features, "head": model.head})


def load_member(folder: Path, head: str, runtime: str = EXACT) -> Classifier:
    try:
        model = Classifier(_encoder(folder, runtime), 0.0, head)
        head_of(model).load_state_dict(load_tensors(folder / HEAD_WEIGHTS))
    except RuntimeError as error:
        cause = first_line(error)
        raise XhateError(f"{folder}: its weights cannot be loaded ({cause}).") from None
    return model.eval()


def _encoder(folder: Path, runtime: str) -> Encoder:
    if runtime == EXACT:
        return Encoder(load_encoder(folder))
    from xhate_ray.models.onnx_encoder import OnnxEncoder

    return OnnxEncoder(folder)
