"""Check every GPU path against the plain loop, then time it. It prints a JSON object a line.

It needs only torch, transformers and accelerate, and no network or data.
usage: python -m benchmarks.gpu [check] [finetune] [mlm] [sharing]      By default, all four.
"""

import itertools
import json
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, get_args

import torch

from benchmarks.agreement import TOLERANCE, gaps
from benchmarks.train_step import alone, contest_here, ours, peers_of
from xhate_ray.steps import GpuPath
from xhate_ray.training.hardware import Hardware

Lines = Iterator[dict[str, Any]]


def check() -> Lines:
    for path, precision, mlm in itertools.product(get_args(GpuPath), TOLERANCE, (False, True)):
        line = {"path": path, "precision": precision, "mlm": mlm}
        found = _or_error(gaps, Hardware(gpu=True), *line.values())
        agrees = "error" not in found and all(x < TOLERANCE[precision] for x in found.values())
        yield line | found | ({} if agrees or "error" in found else {"error": "it differs"})


def updates(mlm: bool) -> Lines:
    contest = contest_here(mlm)
    yield (peers := peers_of(contest))
    fastest = min(peer["seconds"] for peer in peers.values())
    for path in get_args(GpuPath):
        found = _or_error(ours, replace(contest, gpu_path=path))
        ratio = {} if "error" in found else {"ratio": round(fastest / found["seconds"], 2)}
        yield {"path": path} | found | ratio


def sharing() -> Lines:
    """The best count is the one for --trials-per-gpu."""
    contest = replace(contest_here(mlm=False), updates=1000)  # Long, so that the trials overlap.
    for path, trials in itertools.product(("standard", "graphs"), (1, 2, 4)):
        with ThreadPoolExecutor(trials) as threads:
            contests = [replace(contest, gpu_path=path)] * trials  # type: ignore[arg-type]
            found = list(threads.map(_or_error, [ours] * trials, contests))
        errors = [one for one in found if "error" in one]
        rate = {} if errors else {"updates_a_second": round(sum(1 / f["seconds"] for f in found))}
        yield {"path": path, "trials": trials} | (errors[0] if errors else rate)


def _or_error(function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """In a process of its own: a failed capture leaves CUDA unusable, and the rest should run."""
    try:
        return alone(function, *arguments)
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"[:2000]}


def main() -> None:
    parts = {
        "check": check(),
        "finetune": updates(mlm=False),
        "mlm": updates(mlm=True),
        "sharing": sharing(),
    }
    if not torch.cuda.is_available() or not set(sys.argv[1:]) <= set(parts):
        sys.exit(f"This needs a GPU. {__doc__}")
    print(json.dumps({"hardware": torch.cuda.get_device_name(), "torch": torch.__version__}))
    failed = False
    for name in sys.argv[1:] or parts:
        for line in parts[name]:
            print(json.dumps({"part": name} | line), flush=True)
            failed |= "error" in line
    sys.exit(failed)


if __name__ == "__main__":
    main()
