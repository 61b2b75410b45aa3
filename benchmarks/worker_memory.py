"""A Tune worker's memory after each of 50 short trials of the demo's model.

usage: python -m benchmarks.worker_memory
"""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import psutil

from xhate_ray import Experiment
from xhate_ray.schedule.display import Display
from xhate_ray.schedule.queue import Order
from xhate_ray.sweep.driver import run_sweep
from xhate_ray.work.facts import Evaluation
from xhate_ray.worker import execute


def train_and_measure(order: Order, log: Callable[[Evaluation], None]) -> None:
    execute(order, log)
    with (order.out / "memory").open("a") as file:
        print(os.getpid(), psutil.Process().memory_info().rss // 10**6, file=file)


def main() -> None:
    experiment = Experiment.load("demo").replace(
        train="forum", test="forum", languages="en", mlm_languages=[], mlm="none", seeds=range(25)
    )
    short = experiment.replace(eval_every=2, max_evaluations=1, cpus_per_trial=os.cpu_count())
    with tempfile.TemporaryDirectory() as out, open(os.devnull, "w") as nowhere:
        with redirect_stdout(nowhere):
            run_sweep(short.replace(out=out), Display(), local=True, execute=train_and_measure)
        lines = [line.split() for line in Path(out, "memory").read_text().splitlines()]
    after = {trial: int(lines[trial - 1][1]) for trial in (1, 5, *range(10, len(lines) + 1, 10))}
    print(json.dumps({"workers": len({pid for pid, _ in lines}), "mb_after_trial": after}))


if __name__ == "__main__":
    main()
