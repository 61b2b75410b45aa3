"""Every training and test set that an experiment can name."""

from collections.abc import Sequence
from pathlib import Path

from xhate_ray.data import hasoc, own, sample, xhate
from xhate_ray.data.benchmark import Benchmark


def catalogue(data_dir: Path | None, own_data: Sequence[own.OwnData] = ()) -> Benchmark:
    built_in = xhate.benchmark(data_dir) | hasoc.benchmark(data_dir) | sample.benchmark()
    return built_in | own.benchmark(own_data, built_in)
