"""What skewed samples of labels do to macro F1 on the native sets.

A figure is the worst change of ten samples. OUT is a finished run of docs/results/quick.toml.
usage: python -m benchmarks.few_labels OUT
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks.native import NativeSets
from xhate_ray.recipes.quick.steps import Refit
from xhate_ray.recipes.quick.training import vectors_of
from xhate_ray.scoring.metrics import flagged, scores
from xhate_ray.steps.inputs import Input
from xhate_ray.work.refitting import Refitter
from xhate_ray.worker.few_shot import Adapter

_SAMPLES = 10


def _skewed(labels: np.ndarray, flags: np.ndarray, seed: int) -> dict[str, list[int]]:
    rng = np.random.default_rng(seed)
    with_flag, without_flag, abusive, harmless = (
        rng.permutation(np.flatnonzero(rows)).tolist()
        for rows in (flags, ~flags, labels, labels == 0)
    )
    found = {f"{size} flagged posts": with_flag[:size] for size in (20, 40, 100)}
    found["40 posts that were not flagged"] = without_flag[:40]
    for some, size in ((1, 100), (5, 100), (9, 300), (30, 40)):
        found[f"{some} abusive in {size}"] = abusive[:some] + harmless[: size - some]
    return found


def _worst_changes(native: NativeSets, language: str) -> Iterator[tuple[str, float]]:
    folder, adapt, name = (
        native.folder,
        native.name(language, "adapt"),
        native.name(language, "test"),
    )
    pool, test = folder.texts(adapt), folder.texts(name)
    step = Refit(parent=native.step, data=Input(adapt, ""), shots=300, uses_all=True, draw=1)
    adapter = Adapter(
        step, folder, Refitter(native.head, vectors_of(native.step, folder, adapt, name))
    )
    before = scores(test.labels, native.probabilities(name))["f1_macro"]
    flags, changes = flagged(native.probabilities(adapt)), defaultdict(list)
    for seed in range(_SAMPLES):
        for kind, rows in _skewed(np.array(pool.labels), flags, seed).items():
            found = expit(adapter.adapted(pool.rows(rows)).logits(test.texts))
            changes[kind].append(scores(test.labels, found)["f1_macro"] - before)
    return ((kind, min(found)) for kind, found in changes.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", help="a results folder")
    native = NativeSets(parser.parse_args().out)
    native.print_table("labels", partial(_worst_changes, native))


if __name__ == "__main__":
    main()
