"""Run an encoding, and look up the vectors that encodings have stored by their texts."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from xhate_ray.data.splits import sampled
from xhate_ray.errors import XhateError
from xhate_ray.files import shared_disk
from xhate_ray.models.embedder import Embedder
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder
from xhate_ray.process import heartbeat, memory
from xhate_ray.reading.cutter import Cutter
from xhate_ray.reading.passages import Ids, Passage
from xhate_ray.recipes.quick.steps import Encoding
from xhate_ray.training.batches import evaluation_batches, halving
from xhate_ray.work.context import StepFolders, Work
from xhate_ray.work.facts import Encoded, Facts
from xhate_ray.work.refitting import TextVectors, VectorSource

_VECTORS, _PASSAGES = "vectors.npy", "passages.npy"
_SECONDS_BETWEEN_LOGS = 10


def run(step: Encoding, work: Work) -> Facts:
    tokens, passages = _passages(work.cutter(step), texts_to_encode(step, work.folder))
    texts = int(passages[-1, 0]) + 1
    with work.accelerate(step.precision) as accelerator, torch.no_grad():
        model = _frozen_encoder(work.start_folder(step), step.layer).to(accelerator.device)
        vectors = np.empty((len(tokens), model.encoder.width), dtype=np.float32)
        batches = list(evaluation_batches(tokens, work.hardware.gpu))
        np.random.default_rng(0).shuffle(batches)  # Sorted batches would skew the measured speed.
        began = logged_at = time.monotonic()
        done = read = 0

        def encode(batch: list[int]) -> Tensor:
            with accelerator.autocast():
                found: Tensor = model([Passage(tokens[text]) for text in batch])
            return found

        for batch, found in halving(encode, batches):
            vectors[batch] = found.cpu().numpy()
            done, read = done + len(batch), read + sum(len(tokens[text]) for text in batch)
            if time.monotonic() - logged_at >= _SECONDS_BETWEEN_LOGS:
                logged_at = time.monotonic()
                pace = {
                    "update": math.ceil(texts * done / len(tokens)),
                    "horizon": texts,
                    "tokens": read,
                }
                work.log(pace | {"seconds": logged_at - began})
    with heartbeat.transfer(vectors.nbytes):
        np.save(work.target / _VECTORS, vectors, allow_pickle=False)
        np.save(work.target / _PASSAGES, passages, allow_pickle=False)
    return {"encoded": Encoded(texts, read, time.monotonic() - began)}


def _frozen_encoder(folder: Path, layers: int) -> Embedder:
    """Keep the encoder for the next job, since loading it can take longer than a test set."""
    if (folder, layers) not in memory.kept:
        memory.kept.clear()
        memory.kept[folder, layers] = Embedder(Encoder(load_encoder(folder, layers=layers))).eval()
    embedder: Embedder = memory.kept[folder, layers]
    return embedder


def _passages(cutter: Cutter, texts: dict[str, bool]) -> tuple[list[Ids], NDArray[np.int32]]:
    """Return the tokens of all that is to be encoded, and each one's text, role and length."""
    tokens: list[Ids] = []
    facts = []
    for index, (text, is_scored) in enumerate(texts.items()):
        (cut,) = cutter.passages([text]) if is_scored else cutter.beginnings([text])
        tokens += [passage.ids for passage in cut.all]
        facts += [(index, role, len(one.ids)) for role, one in zip(cut.roles, cut.all, strict=True)]
    return tokens, np.array(facts, dtype=np.int32)


def texts_to_encode(step: Encoding, folder: StepFolders) -> dict[str, bool]:
    """Return a step's distinct texts in their stored order, and whether each is ever scored."""
    first, dev = sampled(step.sampling, folder.texts)
    return dict.fromkeys(first.texts, step.use == "all") | dict.fromkeys(dev.texts, True)


class Vectors(VectorSource):
    def __init__(self, folder: StepFolders, encodings: Sequence[Encoding]) -> None:
        self.reader = encodings[0].reader
        self._of_text: dict[str, TextVectors] = {}
        for step in encodings:
            place = folder.of(step)
            shared_disk.wait_for(place)
            try:
                self._add(texts_to_encode(step, folder), *_read(place))
            except (ValueError, EOFError, FileNotFoundError):
                raise XhateError(
                    f"{place / _VECTORS} is missing or damaged. Move {place.name} out of the "
                    "results folder, and the next run makes it again."
                ) from None

    def lookup(self, texts: Sequence[str]) -> list[TextVectors]:
        return [self._of_text[text] for text in texts]

    def _add(self, texts: dict[str, bool], vectors: NDArray[np.float32], facts: np.ndarray) -> None:
        cuts = np.flatnonzero(np.diff(facts[:, 0])) + 1
        parts = zip(texts.items(), np.split(vectors, cuts), np.split(facts, cuts), strict=True)
        for (text, is_scored), own, about in parts:
            if is_scored or text not in self._of_text:
                self._of_text[text] = TextVectors(own, about[:, 1].tolist())


def _read(place: Path) -> tuple[NDArray[np.float32], np.ndarray]:
    with heartbeat.transfer((place / _VECTORS).stat().st_size):
        vectors = np.load(place / _VECTORS, allow_pickle=False)
    if not shared_disk.exists(place / _PASSAGES):  # An earlier release stored one for each text.
        return vectors, np.column_stack([np.arange(len(vectors)), np.zeros(len(vectors), int)])
    facts = np.load(place / _PASSAGES, allow_pickle=False)
    if len(facts) != len(vectors):
        raise ValueError("the two files do not match")
    return vectors, facts
