"""What one other busy process costs, with our wait for OpenMP's threads and with others.

`pieces` times an update and a prediction of the demo's encoder, and `demo` the whole demo.
Each runs on a quiet machine, and then beside a process that keeps one core busy.
usage: python -m benchmarks.neighbour pieces|demo [--spins N ...] [--only quiet|busy]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from huggingface_hub.constants import HF_HOME

from xhate_ray import pretrained
from xhate_ray.data.benchmarks import sample
from xhate_ray.process.threads import SPINS
from xhate_ray.steps.set_names import SetName

_LIBGOMPS_SPINS = 300_000
_SECONDS_A_PIECE = 8


@contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def _demo(environment: dict[str, str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        words = [sys.executable, "-m", "xhate_ray", "run", "demo", "--local", "--out"]
        words.append(f"{scratch}/out")
        # With a cache of its own, every run tries the model first, as a user's first does.
        fresh = {"XDG_CACHE_HOME": f"{scratch}/cache", "HF_HOME": HF_HOME}
        began = time.perf_counter()
        subprocess.run(words, env=environment | fresh, stdout=subprocess.DEVNULL, check=True)
        return {"seconds": round(time.perf_counter() - began)}


def _pieces(environment: dict[str, str]) -> dict[str, float]:
    """OpenMP reads its settings once, so each gets a process of its own."""
    script = "from benchmarks.neighbour import print_pieces; print_pieces()"
    said = subprocess.check_output([sys.executable, "-c", script], env=environment)
    found: dict[str, float] = json.loads(said)
    return found


def print_pieces() -> None:
    import numpy as np
    import torch

    from xhate_ray.models.classifier import Classifier
    from xhate_ray.models.encoder import Encoder
    from xhate_ray.models.loading import load_encoder
    from xhate_ray.models.vocabulary import OnlyRows
    from xhate_ray.training import inference, loop
    from xhate_ray.training.batches import tokenise
    from xhate_ray.training.classification import Classification, Examples
    from xhate_ray.training.hardware import Hardware, accelerate

    folder = pretrained.fetch(pretrained.DEMO_MODEL)
    data = sample.benchmark().sources[SetName("forum.train")].read(print)
    examples = Examples(tokenise(folder, data.texts, 128), np.array(data.labels))
    task = Classification(examples, None, batch_size=16, seed=1)
    model = Classifier(Encoder(load_encoder(folder)), 0.1)
    hardware = Hardware(threads=torch.get_num_threads())
    with (
        accelerate(hardware, "fp32", print) as accelerator,
        OnlyRows(model.encoder.stock, task.token_ids()),
    ):
        state = loop.start(accelerator, model, 1e-5)
        seconds = {
            "update": _mean_seconds(lambda: loop.update(accelerator, state, task, seed=1)),
            "predict_1": _mean_seconds(lambda: inference.predict(model, examples.tokens[:1])),
            "predict_96": _mean_seconds(lambda: inference.predict(model, examples.tokens)),
        }
    print(json.dumps(seconds))


def _mean_seconds(call: Callable[[], object]) -> float:
    call()
    began, calls = time.perf_counter(), 0
    while time.perf_counter() - began < _SECONDS_A_PIECE:
        call()
        calls += 1
    return round((time.perf_counter() - began) / calls, 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["pieces", "demo"])
    parser.add_argument("--spins", type=int, nargs="+", default=[SPINS, _LIBGOMPS_SPINS])
    parser.add_argument("--only", choices=["quiet", "busy"])
    options = parser.parse_args()
    measure = _demo if options.what == "demo" else _pieces
    for machine in [options.only] if options.only else ["quiet", "busy"]:
        for spins in options.spins:
            with _busy_process() if machine == "busy" else nullcontext():
                found = measure(os.environ | {"GOMP_SPINCOUNT": str(spins)})
            print(json.dumps({"machine": machine, "spins": spins} | found), flush=True)


if __name__ == "__main__":
    main()
