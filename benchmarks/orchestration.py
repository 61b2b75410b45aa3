"""What a step costs apart from its training: Tune, the results folder and MLflow.

It runs the full grid's plan (780 steps and 6 corpora) on made-up inputs of XHate's sizes.
`--times 10` runs about ten times that, by adding seeds. Then it times `xhate report` on the folder.
`--report-only` fills the folder without Tune and MLflow, which is quicker.
usage: python -m benchmarks.orchestration [--times N] [--report-only]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from benchmarks.without_training import publish_noise
from experiments.full_grid import experiment as full_grid
from xhate_ray import Experiment, pretrained
from xhate_ray.data.benchmarks import xhate
from xhate_ray.schedule.display import Display
from xhate_ray.schedule.model_check import remember_pass
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.schedule.progress import Status, status_of
from xhate_ray.schedule.queue import Order, Slot
from xhate_ray.schedule.settling import settle_inputs
from xhate_ray.sweep.driver import run_sweep


def made_up_inputs(root: Path) -> Experiment:
    for source in xhate.benchmark(root).sources.values():
        assert isinstance(source, xhate.ReleasedFile)
        source.path.parent.mkdir(parents=True, exist_ok=True)
        rows = (f"{source.path.name} {row}\t{row % 2}\n" for row in range(source.rows))
        source.path.write_text("text\tlabel\n" + "".join(rows))
    for name in full_grid.models:
        (root / "models" / name).mkdir(parents=True)
        save_file({"lm_head.bias": np.zeros(1)}, root / "models" / name / "model.safetensors")
        for file in ("config.json", "tokenizer.json"):
            (root / "models" / name / file).write_text("{}")
        remember_pass(pretrained.inspect(str(root / "models" / name), root / "models" / name), True)
    (root / "corpus.txt").touch()
    return full_grid.replace(
        **{
            setting: [root / "models" / name for name in getattr(full_grid, setting)]
            for setting in ("models", "english_only", "skip_mlm")
        },
        corpus=[f"{language}={root / 'corpus.txt'}" for language in xhate.LANGUAGES],
        data_dir=root,
        out=root / "out",
        cpus_per_trial=1,
        baseline=False,
    )


def _sweep(experiment: Experiment) -> Status:
    status = run_sweep(experiment, Display(), local=True, execute=publish_noise)
    assert "MLflow is behind" not in Path(str(experiment.out), "sweep.log").read_text()
    return status


def _fill(experiment: Experiment) -> Status:
    preparation = Preparation(experiment)
    preparation.folder.create()
    settle_inputs(preparation, Display())
    backlog = preparation.backlog
    while backlog.queue.peek():
        job = backlog.queue.take()
        publish_noise(Order(job, backlog.folder.path, Slot(False, 1), {}, "winners", 10), print)
        backlog.finish(job)
    return status_of(backlog, {}, {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--report-only", action="store_true")
    arguments = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as scratch, open(os.devnull, "w") as nowhere:
        experiment = made_up_inputs(Path(scratch)).replace(seeds=range(arguments.times))
        began = time.perf_counter()
        with redirect_stdout(nowhere):
            status = (_fill if arguments.report_only else _sweep)(experiment)
        seconds = time.perf_counter() - began
        began = time.perf_counter()
        report = [sys.executable, "-m", "xhate_ray", "report", f"{scratch}/out"]
        subprocess.run(report, check=True, stdout=nowhere)
        report_seconds = time.perf_counter() - began
    assert status.complete
    result = {
        "steps": status.total,
        "seconds": round(seconds),
        "seconds_per_step": round(seconds / status.total, 3),
        "report_seconds": round(report_seconds, 1),
        "driver_peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
