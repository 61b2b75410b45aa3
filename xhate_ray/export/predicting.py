"""Run an exported model over any number of texts, in flat memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from xhate_ray.errors import XhateError
from xhate_ray.export.manifest import HEAD_WEIGHTS, Manifest
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder
from xhate_ray.steps import Precision
from xhate_ray.training import memory
from xhate_ray.training.batches import tokenise
from xhate_ray.training.finetune import predict
from xhate_ray.training.hardware import Hardware, accelerate

Chunk = list[tuple[int, str]]
"""Texts, each after its row's number."""

_TEXTS_BETWEEN_TRIMS = 5000


def head_of(model: Classifier) -> nn.Module:
    """All but the encoder, under the names that it has in the model."""
    return nn.ModuleDict({"features": model.features, "head": model.head})


def load_member(folder: Path, head: str) -> Classifier:
    try:
        model = Classifier(Encoder(load_encoder(folder)), 0.0, head)
        head_of(model).load_state_dict(load_file(folder / HEAD_WEIGHTS))
    except (SafetensorError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise XhateError(f"{folder}: its weights cannot be loaded ({cause}).") from None
    return model


def predictions(
    folder: Path, manifest: Manifest, chunks: Iterable[Chunk], precision: Precision
) -> Iterator[tuple[Chunk, list[float]]]:
    hardware = Hardware(torch.cuda.is_available(), torch.get_num_threads())
    with accelerate(hardware, precision, lambda _: None) as accelerator:
        members = manifest.members(folder)
        models = [accelerator.prepare(load_member(one, manifest.head)) for one in members]
        since_trim = 0
        for chunk in chunks:
            texts = tuple(text for _, text in chunk)
            tokens = tokenise.__wrapped__(members[0], texts, manifest.max_tokens)  # Not cached.
            yield chunk, np.mean([predict(model, tokens) for model in models], axis=0).tolist()
            if (since_trim := since_trim + len(chunk)) >= _TEXTS_BETWEEN_TRIMS:
                since_trim = 0
                memory.give_back()
