"""Check all that runs on a GPU, then time it. It prints a JSON object a line.

It needs only torch, transformers and accelerate, and no network or data. The contestants of a
part warm up side by side, and are timed one at a time.
usage: python -m benchmarks.gpu [check] [finetune] [mlm] [recipes] [sharing]    By default, all.
"""

import itertools
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import get_args

import torch

from benchmarks.agreement import OTHERS, TOLERANCE, gap_to_cpu, gaps
from benchmarks.train_step import contest_here, filter_update, ours, peer, predicting
from benchmarks.turns import Result, side_by_side
from xhate_ray.steps import GpuPath, Precision
from xhate_ray.training.hardware import Hardware

_PATHS = get_args(GpuPath)


def checks_of(path: GpuPath, precision: Precision) -> Result:
    """Return the gaps on one path, with an error if any is too wide."""
    gpu = Hardware(gpu=True)
    found: Result = {
        "linear": gaps(gpu, path, precision, False),
        "mlm": gaps(gpu, path, precision, True),
    }
    if path == "standard":  # The others have no other path.
        found |= {name: gap_to_cpu(gpu, precision, name) for name in OTHERS}
    wide = [
        name
        for name, one in found.items()
        if not all(x < TOLERANCE[precision] for x in one.values())
    ]
    return found | {"error": f"these differ: {', '.join(wide)}"} if wide else found


def check() -> Iterator[Result]:
    precisions: tuple[Precision, ...] = "fp32", "bf16"
    cases = itertools.product(_PATHS, precisions)
    yield from _lines(side_by_side({" ".join(case): partial(checks_of, *case) for case in cases}))


def updates(mlm: bool) -> Iterator[Result]:
    contest = contest_here(mlm)
    peers = {"Trainer": partial(peer, contest), "Trainer, compiled": partial(peer, contest, True)}
    paths = {path: partial(ours, replace(contest, gpu_path=path)) for path in _PATHS}
    found = side_by_side({**peers, **paths})
    if rivals := [found[name]["seconds"] for name in peers if "error" not in found[name]]:
        for path in paths:
            if "error" not in found[path]:
                found[path]["ratio"] = round(min(rivals) / found[path]["seconds"], 2)
    yield from _lines(found)


def recipes() -> Iterator[Result]:
    contest = contest_here(mlm=False)
    contestants: dict[str, Callable[[], Result]] = {
        **{
            head: partial(ours, replace(contest, head=head)) for head in ("pooler", "cnn", "onlstm")
        },
        "filter": partial(filter_update, contest),
        "quick and filter, predicting": partial(predicting, contest, by_vectors=True),
        "paper, predicting": partial(predicting, contest, by_vectors=False),
    }
    yield from _lines(side_by_side(contestants))


def sharing() -> Iterator[Result]:
    """The best count, beside the single trials of `finetune`, is the one for --trials-per-gpu."""
    contest = replace(contest_here(mlm=False), updates=500)
    for path, trials in itertools.product(_PATHS[:2], (2, 4)):
        trial = partial(ours, replace(contest, gpu_path=path))
        found = side_by_side({str(n): trial for n in range(trials)}, timed_together=True).values()
        line = {"name": path, "trials": trials}
        if errors := [one for one in found if "error" in one]:
            yield line | errors[0]
        else:
            yield line | {"updates_a_second": round(sum(1 / one["seconds"] for one in found))}


def _lines(results: dict[str, Result]) -> list[Result]:
    return [{"name": name} | result for name, result in results.items()]


def main() -> None:
    parts = {
        "check": check(),
        "finetune": updates(mlm=False),
        "mlm": updates(mlm=True),
        "recipes": recipes(),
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
