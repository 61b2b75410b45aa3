"""Fit a probe on stored vectors, predict more test sets with its head, or correct that."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from scipy.special import expit

from xhate_ray.data.kinds import learnable, loss_weights
from xhate_ray.data.splits import train_and_dev
from xhate_ray.models.logistic_head import Heads, LogisticHead
from xhate_ray.process import memory
from xhate_ray.recipes.quick.encoding import Vectors
from xhate_ray.recipes.quick.steps import Probe, Refit
from xhate_ray.scoring.metrics import Floats
from xhate_ray.steps.set_names import DEV
from xhate_ray.training import logistic
from xhate_ray.work.context import StepFolders, Work
from xhate_ray.work.facts import Evaluation, Facts
from xhate_ray.work.refitting import Refitter


def run(step: Probe, work: Work) -> Facts:
    memory.kept.clear()  # Heads start after the encodings, and need their encoder's memory.
    train, dev = train_and_dev(step, work.folder.texts)
    vectors = Vectors(work.folder, step.training_encodings)
    train_vectors = vectors.of(train.texts)
    heads: list[LogisticHead] = []
    losses: list[list[Evaluation]] = []

    def fit(penalty: float) -> tuple[dict[str, float], Floats]:
        curve: list[Evaluation] = []
        began = time.monotonic()

        def log(loss: float) -> None:
            seconds = time.monotonic() - began
            curve.append({"update": len(curve) + 1, "seconds": seconds, "train/loss": loss})

        heads.append(logistic.fit(train_vectors, np.array(train.labels), penalty, log_loss=log))
        losses.append(curve)
        return {"penalty": penalty}, expit(vectors.logits(dev.texts, heads[-1].logits))

    best, facts = work.keep_best_on_dev(step, dev, map(fit, logistic.PENALTIES), losses)
    kinds = {
        name: _kind_head(train_vectors, values, train.labels, logistic.PENALTIES[best])
        for name, values in learnable(train.kinds).items()
    }
    kept = Heads(heads[best], kinds)
    kept.save(work.weights_file)
    work.store(DEV, *vectors.scored(dev.texts, kept))
    _predict_tests(step, work, kept)
    return facts


def _kind_head(
    vectors: Floats, values: Sequence[int], abusive: Sequence[int], penalty: float
) -> LogisticHead:
    weights = loss_weights(values, abusive)
    known = weights > 0
    return logistic.fit(
        vectors[known], np.array(values)[known], penalty, weights[known] * known.sum()
    )


def predict(step: Probe, work: Work) -> None:
    _predict_tests(step, work, Heads.load(work.folder.weights(step)))


@contextmanager
def learner(step: Refit, work: Work) -> Iterator[Refitter]:
    vectors = vectors_of(step.parent, work.folder, *dict.fromkeys([step.adapt, *work.tests]))
    yield Refitter(LogisticHead.load(work.folder.weights(step.parent)), vectors)


def vectors_of(step: Probe, folder: StepFolders, *sets: str) -> Vectors:
    versions = folder.text_versions()
    return Vectors(folder, [step.encoding_of(name, versions) for name in sets])


def _predict_tests(step: Probe, work: Work, heads: Heads) -> None:
    for name in work.tests:
        vectors, texts = vectors_of(step, work.folder, name), work.folder.texts(name).texts
        work.store(name, *vectors.scored(texts, heads))
