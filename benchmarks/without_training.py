"""Stands in for a step's work, so that everything around the work can be measured or tested."""

import socket
import time
from collections.abc import Callable

import numpy as np

from xhate_ray.data.corpus_sampling import CorpusFacts
from xhate_ray.metrics import METRICS
from xhate_ray.steps import Corpus, Finetune
from xhate_ray.store.folder import DEV, RECORD, WEIGHTS, ResultsFolder, write_json
from xhate_ray.store.folder import write_probabilities as write
from xhate_ray.store.records import Point, Record, Training
from xhate_ray.sweep.order import Order

EVALUATIONS = 12  # About what a real fine-tune reports.


def publish_noise(order: Order, log: Callable[[Point], None]) -> None:
    """Report and store all that a real step would, with random numbers for its results."""
    step, folder, started = order.job.step, ResultsFolder(order.out), time.time()
    rng = np.random.default_rng(int(step.key[:8], 16))
    training = corpus = None
    with folder.workbench(step).publishing() as staging:
        if isinstance(step, Corpus):
            corpus = CorpusFacts(9, 1.0, 9, 2, 2, {"a": 1, "b": 1}, {"a": 1, "b": 1}, "source")
        else:
            names = (
                [f"dev/{m}" for m in METRICS] if isinstance(step, Finetune) else ["held_out/loss"]
            )
            curve: list[Point] = []
            for update in range(1, EVALUATIONS + 1):
                scores = {name: 100 * rng.random() for name in ["train/loss", *names]}
                curve.append({"update": update, "seconds": time.time() - started} | scores)
                log(curve[-1] | {"horizon": EVALUATIONS, "tokens": update})
            training = Training(curve, curve[-1], "limit", EVALUATIONS, 1, 0.0, "fp32")
        if isinstance(step, Finetune):
            (staging / WEIGHTS).touch()
            write(staging, DEV, rng.random(200, dtype=np.float32))
            for name in order.job.tests:
                write(staging, name, rng.random(len(folder.texts(name).labels), dtype=np.float32))
        seconds, host = time.time() - started, socket.gethostname()
        write_json(staging / RECORD, Record(step, started, seconds, host, "", {}, training, corpus))
