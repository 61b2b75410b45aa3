"""Every training and test set that an experiment can name."""

from pathlib import Path

from xhate_ray.data import sample, xhate
from xhate_ray.data.benchmark import Benchmark


def catalogue(data_dir: Path | None) -> Benchmark:
    return xhate.benchmark(data_dir) | sample.benchmark()
