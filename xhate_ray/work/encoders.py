"""What the steps that train an encoder have in common."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from xhate_ray.models.classifier import Classifier
from xhate_ray.reading.cutter import Cutter
from xhate_ray.reading.passages import Passages
from xhate_ray.reading.pooling import text_probability
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps import GpuPath, Precision
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.encoding import Encoding
from xhate_ray.steps.finetune import Finetune
from xhate_ray.store.records import Training
from xhate_ray.training.checkpoint import Checkpoints
from xhate_ray.training.inference import predict
from xhate_ray.training.loop import Outcome
from xhate_ray.work.context import Work


def start_folder(work: Work, step: Candidate | Encoding) -> Path:
    if step.parent:
        return work.folder.adapted_model(step.parent)
    return work.pretrained_folder(step.model)


def gpu_path(work: Work) -> GpuPath:
    return work.order.gpu_path if work.hardware.gpu else "standard"


def checkpoints(work: Work) -> Checkpoints:
    path = work.folder.staging(work.order.job.step).checkpoint
    return Checkpoints(path, 60 * work.order.checkpoint_minutes)


def recorded(work: Work, outcome: Outcome, precision: Precision) -> Training:
    progress = outcome.progress
    return Training(
        curve=progress.curve,
        best=outcome.best,
        stop_reason=outcome.stop_reason,
        updates=progress.updates,
        tokens=progress.tokens,
        seconds=progress.seconds,
        precision=work.hardware.precision(precision),
        keep_weights=work.order.keep_weights == "all",
    )


def probabilities(work: Work, step: Finetune, model: Classifier, texts: Sequence[str]) -> Floats:
    cut = _passages(work.cutter(step), tuple(texts))
    found = iter(predict(model, [one.ids for text in cut for one in text.all])[:, None, None])
    return np.array([text_probability(step.reader, x, [next(found) for _ in x.all]) for x in cut])


@lru_cache(maxsize=32)  # A reused worker predicts the same sets in every trial.
def _passages(cutter: Cutter, texts: tuple[str, ...]) -> list[Passages]:
    return cutter.passages(texts)
