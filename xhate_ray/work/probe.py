"""Fit a probe on stored vectors, or predict more test sets with its head."""

import time
from pathlib import Path

import numpy as np
from scipy.special import expit

from xhate_ray.data.splits import train_and_dev
from xhate_ray.scoring.metrics import scores
from xhate_ray.steps.probe import Probe
from xhate_ray.store.folder import DEV, WEIGHTS, write_probabilities
from xhate_ray.store.records import Evaluation, Training
from xhate_ray.store.vectors import Vectors
from xhate_ray.training import logistic
from xhate_ray.work import Facts, Work


def run(step: Probe, work: Work, target: Path) -> Facts:
    train, dev = train_and_dev(step, work.folder.texts)
    vectors, began = Vectors(work.folder, step.training_encodings), time.monotonic()
    train_vectors, dev_vectors = vectors.of(train.texts), vectors.of(dev.texts)
    heads, curve = [], list[Evaluation]()
    for penalty in logistic.PENALTIES:
        heads.append(logistic.fit(train_vectors, np.array(train.labels), penalty))
        found = scores(dev.labels, expit(heads[-1].logits(dev_vectors)))
        point = {"update": len(heads), "seconds": time.monotonic() - began, "penalty": penalty}
        curve.append(point | {f"dev/{metric}": score for metric, score in found.items()})
    best = max(curve, key=lambda point: point[step.select_by])
    head = heads[int(best["update"]) - 1]
    head.save(target / WEIGHTS)
    write_probabilities(target, DEV, expit(head.logits(dev_vectors)))
    _predict_tests(step, work, head, target)
    return {"training": Training(curve, best, "converged", 0, 0, curve[-1]["seconds"], "fp64")}


def predict(step: Probe, work: Work) -> None:
    _predict_tests(step, work, logistic.Head.load(work.folder.weights(step)), work.folder.of(step))


def _predict_tests(step: Probe, work: Work, head: logistic.Head, target: Path) -> None:
    folder, versions = work.folder, work.folder.pins().texts
    for name in work.order.job.tests:
        vectors = Vectors(folder, [step.encoding_of(name, versions)]).of(folder.texts(name).texts)
        write_probabilities(target, name, expit(head.logits(vectors)))
