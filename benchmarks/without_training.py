"""Stands in for a step's work, so that everything around the work can be measured or tested."""

import socket
import time
from collections.abc import Callable

import numpy as np

from xhate_ray.data.corpus_sampling import CorpusFacts
from xhate_ray.files.json_files import write_json
from xhate_ray.recipes.paper.steps import Finetune
from xhate_ray.schedule.queue import Order
from xhate_ray.scoring.metrics import METRICS
from xhate_ray.steps.corpus import Corpus
from xhate_ray.steps.set_names import DEV
from xhate_ray.store.folder import RECORD, WEIGHTS, ResultsFolder
from xhate_ray.store.folder import write_probabilities as write
from xhate_ray.store.records import Record
from xhate_ray.work.facts import Evaluation, Training

EVALUATIONS = 12  # About what a real fine-tune reports.


def publish_noise(order: Order, log: Callable[[Evaluation], None]) -> None:
    """Report and store all that a real step would, with random numbers for its results."""
    step, folder, started = order.job.step, ResultsFolder(order.out), time.time()
    rng = np.random.default_rng(int(step.key[:8], 16))
    training = corpus = None
    with folder.staging(step).publishing() as scratch:
        if isinstance(step, Corpus):
            corpus = CorpusFacts(9, 1.0, 9, 2, 2, {"a": 1, "b": 1}, {"a": 1, "b": 1}, "source")
        elif step.model_name:
            names = [f"dev/{m}" for m in METRICS] if step.select_by else ["held_out/loss"]
            curve: list[Evaluation] = []
            for update in range(1, EVALUATIONS + 1):
                scores = {name: 100 * rng.random() for name in ["train/loss", *names]}
                curve.append({"update": update, "seconds": time.time() - started} | scores)
                log(curve[-1] | {"horizon": EVALUATIONS, "tokens": update})
            training = Training(curve, curve[-1], "limit", EVALUATIONS, 1, 0.0, "fp32")
        if isinstance(step, Finetune):
            (scratch / WEIGHTS).touch()
            write(scratch, DEV, rng.random(200, dtype=np.float32))
            for name in order.job.tests:
                write(scratch, name, rng.random(len(folder.texts(name).labels), dtype=np.float32))
        seconds, host = time.time() - started, socket.gethostname()
        write_json(scratch / RECORD, Record(step, started, seconds, host, "", {}, training, corpus))
