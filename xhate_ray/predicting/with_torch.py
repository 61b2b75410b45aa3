"""Run an export's encoder and head through torch."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor, nn

from xhate_ray.errors import XhateError, first_line
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.embedder import Embedder
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_config, load_encoder, load_tensors, quiet_transformers
from xhate_ray.models.onnx_graph import Graph
from xhate_ray.models.pack import Pack
from xhate_ray.predicting.device import Device
from xhate_ray.predicting.manifest import EXACT, HEAD_WEIGHTS
from xhate_ray.reading.passages import Passage
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps import Precision
from xhate_ray.training.inference import predict, span_vectors
from xhate_ray.training.precision import resolved, set_gpu_defaults

Model = TypeVar("Model", bound=nn.Module)


def usable_device(name: str | None, precision: Precision) -> Device:
    name = name or (
        str(torch.accelerator.current_accelerator()) if torch.cuda.is_available() else "cpu"
    )
    try:
        with Device(name).in_use():
            torch.empty(0, device=name)
    except (RuntimeError, AssertionError, ImportError):
        raise XhateError(
            f'there is no device "{name}" that torch can use. Name one such as cpu or cuda:0.'
        ) from None
    on_gpu = torch.device(name).type != "cpu"
    if on_gpu:
        set_gpu_defaults()
    return Device(name, bf16=resolved(precision, on_gpu) == "bf16")


class TorchEmbedder:
    def __init__(self, folder: Path, device: Device) -> None:
        with torch.random.fork_rng(devices=[]):  # New layers get random weights at first.
            encoder = Encoder(load_encoder(folder))
        self._device, self._embedder = device, _on(device, Embedder(encoder)).eval()
        self.width = encoder.width

    def vectors(self, passages: Sequence[Passage]) -> list[NDArray[np.float32]]:
        with _autocast(self._device):
            return span_vectors(self._embedder, passages)


class TorchClassifier:
    def __init__(self, folder: Path, head: str, runtime: str, device: Device) -> None:
        with torch.random.fork_rng(devices=[]):
            self._device, self._model = device, _on(device, load_member(folder, head, runtime))

    def probabilities(self, passages: Sequence[Passage]) -> Floats:
        with _autocast(self._device):
            return predict(self._model, [passage.ids for passage in passages])


def head_of(model: Classifier) -> nn.Module:
    """Return the model's layers after the encoder, under the names that they have in the model."""
    return nn.ModuleDict({"features": model.features, "head": model.head})


def load_member(folder: Path, head: str, runtime: str = EXACT) -> Classifier:
    try:
        encoder = Encoder(load_encoder(folder)) if runtime == EXACT else OnnxEncoder(folder)
        model = Classifier(encoder, 0.0, head)
        head_of(model).load_state_dict(load_tensors(folder / HEAD_WEIGHTS))
    except RuntimeError as error:
        cause = first_line(error)
        raise XhateError(f"{folder}: its weights cannot be loaded ({cause}).") from None
    return model.eval()


def _on(device: Device, model: Model) -> Model:
    """Move or copy the weights, since those that are mapped from a file crash once it changes."""
    model = model.to(device.name)
    for weight in itertools.chain(model.parameters(), model.buffers()):
        if weight.is_cpu:
            weight.data = weight.data.clone()
    return model


def _autocast(device: Device) -> torch.autocast:
    return torch.autocast(torch.device(device.name).type, torch.bfloat16, enabled=device.bf16)


class OnnxEncoder(Encoder):
    """An ONNX graph in the place of an encoder, for the heads that need torch."""

    def __init__(self, folder: Path) -> None:
        graph = Graph(folder)
        # Heads need only the encoder's shape, so no weights are loaded.
        with quiet_transformers(), torch.device("meta"):
            shape = transformers.AutoModel.from_config(
                load_config(folder), attn_implementation=None
            )
        super().__init__(shape)
        self.packs, shape.pooler = False, None
        # As a submodule, `to` would try to move it.
        self.__dict__["stock"] = self._modules.pop("stock")
        self._graph = graph

    def _padded(self, pack: Pack, count: int) -> list[Tensor]:
        texts = np.split(pack.ids, pack.starts[1:])
        by_text = self._graph.map(partial(self._graph.states, count=count), texts)
        return [torch.from_numpy(np.concatenate(layer)) for layer in zip(*by_text, strict=True)]

    def _tensor(self, values: np.ndarray | Tensor) -> Tensor:
        return torch.as_tensor(values)
