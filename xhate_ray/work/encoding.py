"""Run an encoding."""

import math
import time
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from xhate_ray.reading.cutter import Cutter
from xhate_ray.reading.passages import Ids, Passage, Passages
from xhate_ray.steps.encoding import Encoding
from xhate_ray.store.records import Encoded
from xhate_ray.store.vectors import texts_to_encode, write_vectors
from xhate_ray.training import cached_model
from xhate_ray.training.batches import evaluation_batches, halving
from xhate_ray.training.hardware import accelerate
from xhate_ray.work.context import Facts, Work
from xhate_ray.work.encoders import start_folder

_SECONDS_BETWEEN_LOGS = 10


def run(step: Encoding, work: Work, target: Path) -> Facts:
    folder = start_folder(work, step)
    tokens, passages = _passages(work.cutter(step), texts_to_encode(step, work.folder))
    texts = int(passages[-1, 0]) + 1
    with accelerate(work.hardware, step.precision, work.log) as accelerator, torch.no_grad():
        model = cached_model.frozen_encoder(folder, step.layer).to(accelerator.device)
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
    write_vectors(target, vectors, passages)
    return {"encoded": Encoded(texts, read, time.monotonic() - began)}


def _passages(cutter: Cutter, texts: dict[str, bool]) -> tuple[list[Ids], NDArray[np.int32]]:
    """Return the tokens of all that is to be encoded, and what `write_vectors` stores of each."""
    tokens: list[Ids] = []
    facts = []
    for index, (text, is_scored) in enumerate(texts.items()):
        cut = cutter.passages([text])[0] if is_scored else Passages(cutter.beginnings([text]))
        for is_sentence, some in enumerate([cut.windows, cut.sentences]):
            tokens += [passage.ids for passage in some]
            facts += [(index, is_sentence, len(passage.ids)) for passage in some]
    return tokens, np.array(facts, dtype=np.int32)
