"""What `xhate calibrate` is worth on the native sets, and what flags mean where abuse is rare.

It reads a finished run of docs/results/quick.toml, and uses no few-shot run. Each language's offset
comes from the texts of its adapt file, without their labels.
usage: python -m benchmarks.offsets OUT
"""

import argparse
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from benchmarks.native import NativeSets
from xhate_ray.reading.languages import code_of, known_as
from xhate_ray.scoring.metrics import flagged, scores, weighted_scores
from xhate_ray.scoring.offsets import low_tail
from xhate_ray.scoring.policy import Policy
from xhate_ray.steps.set_names import DEV

_RARE = 0.05
Figures = Iterator[tuple[str, float]]


class _Calibrated:
    def __init__(self, native: NativeSets) -> None:
        self._native, step = native, native.step
        self._policy, tail = Policy(0.5), low_tail(native.folder.probabilities(step, DEV))
        for language in native.languages:
            adapt = native.probabilities(native.name(language, "adapt"))
            self._policy = self._policy.with_offset(language, adapt, tail)

    def as_they_are(self, language: str) -> Figures:
        name = self._native.name(language, "test")
        labels, found = self._native.folder.texts(name).labels, self._native.probabilities(name)
        known = ["en", *self._native.languages]
        told = [known_as(code_of(text), known) for text in self._native.folder.texts(name).texts]
        shifted = [
            self._policy.decide(one, x).probabilities for one, x in zip(found, told, strict=True)
        ]
        yield "% abusive", 100 * fmean(labels)
        yield "% flagged", 100 * flagged(found).mean()
        yield "macro F1", scores(labels, found)["f1_macro"]
        yield "calibrated: % flagged", 100 * flagged(shifted).mean()
        yield "calibrated: macro F1", scores(labels, shifted)["f1_macro"]
        yield "calibrated: % with the right language", 100 * told.count(language) / len(told)

    def where_rare(self, language: str) -> Figures:
        name = self._native.name(language, "test")
        labels = np.array(self._native.folder.texts(name).labels)
        weights = np.where(labels, _RARE / labels.mean(), (1 - _RARE) / (1 - labels.mean()))
        found = weighted_scores(labels, self._native.probabilities(name), weights[:, None])
        yield "macro F1", found["f1_macro"][0]
        yield "precision", found["precision"][0]
        yield "recall", found["recall"][0]
        never = weighted_scores(labels, np.zeros(len(labels)), weights[:, None])
        yield "macro F1 of always harmless", never["f1_macro"][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", help="a results folder")
    native = NativeSets(parser.parse_args().out)
    calibrated = _Calibrated(native)
    native.print_table("", calibrated.as_they_are)
    native.print_table("at 5% abuse", calibrated.where_rare)


if __name__ == "__main__":
    main()
