"""Run an exported model over any number of texts of any length, in flat memory."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from xhate_ray.data.tables.streams import Record
from xhate_ray.errors import XhateError, first_line
from xhate_ray.export.manifest import HEAD_WEIGHTS, Manifest
from xhate_ray.export.windows import windows
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder, load_tensors, load_tokenizer
from xhate_ray.steps import Precision
from xhate_ray.training import memory
from xhate_ray.training.batches import Tokens, tokenise
from xhate_ray.training.finetune import predict
from xhate_ray.training.hardware import Hardware, accelerate

_WINDOWS_AT_ONCE = 512
_WINDOWS_BETWEEN_TRIMS = 5000


class Answer(NamedTuple):
    probability: float | None
    """The highest of its windows'. None where there is no text."""
    windows: int


_NO_TEXT = Answer(None, 0)


def head_of(model: Classifier) -> nn.Module:
    """All but the encoder, under the names that it has in the model."""
    return nn.ModuleDict({"features": model.features, "head": model.head})


def load_member(folder: Path, head: str) -> Classifier:
    try:
        model = Classifier(Encoder(load_encoder(folder)), 0.0, head)
        head_of(model).load_state_dict(load_tensors(folder / HEAD_WEIGHTS))
    except RuntimeError as error:
        cause = first_line(error)
        raise XhateError(f"{folder}: its weights cannot be loaded ({cause}).") from None
    return model


def predictions(
    folder: Path, manifest: Manifest, chunks: Iterable[list[Record]], precision: Precision
) -> Iterator[list[tuple[Record, Answer]]]:
    hardware = Hardware(torch.cuda.is_available(), torch.get_num_threads())
    with accelerate(hardware, precision, lambda _: None) as accelerator:
        members = manifest.members(folder)
        models = [accelerator.prepare(load_member(one, manifest.head)) for one in members]
        since_trim = 0
        for chunk in chunks:
            texts = tuple(record.text for record in chunk if record.text.strip())
            found = iter(_answers(models, members[0], texts, manifest.max_tokens))
            answers = [next(found) if record.text.strip() else _NO_TEXT for record in chunk]
            yield list(zip(chunk, answers, strict=True))
            since_trim += sum(answer.windows for answer in answers)
            if since_trim >= _WINDOWS_BETWEEN_TRIMS:
                since_trim = 0
                memory.give_back()


def _answers(
    models: list[nn.Module], tokenizer_folder: Path, texts: tuple[str, ...], max_tokens: int
) -> list[Answer]:
    if not texts:
        return []
    cut = tokenise.__wrapped__(tokenizer_folder, texts, max_tokens)  # Not cached.
    highest, counts = _probabilities(models, cut), np.ones(len(texts), dtype=int)
    further = _further_windows(load_tokenizer(tokenizer_folder), texts, cut, max_tokens)
    while batch := list(itertools.islice(further, _WINDOWS_AT_ONCE)):
        owners = [owner for owner, _ in batch]
        np.maximum.at(highest, owners, _probabilities(models, [window for _, window in batch]))
        np.add.at(counts, owners, 1)
    return [*map(Answer, highest.tolist(), counts.tolist())]


def _further_windows(
    tokenizer: Any, texts: tuple[str, ...], cut: Tokens, max_tokens: int
) -> Iterator[tuple[int, NDArray[np.int32]]]:
    """All but the one that each text was cut to, each after the index of its text."""
    for index, text in enumerate(texts):
        if len(cut[index]) == max_tokens:
            found = list(windows(tokenizer, text, max_tokens))
            del found[-1 if tokenizer.truncation_side == "left" else 0]
            yield from ((index, window) for window in found)


def _probabilities(models: list[nn.Module], tokens: Tokens) -> NDArray[np.float32]:
    mean: NDArray[np.float32] = np.mean([predict(model, tokens) for model in models], axis=0)
    return mean
