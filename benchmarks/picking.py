"""Does `xhate pick` beat a random sample? It is measured on the native training files alone.

Each file is split at random into a pool and a held-out part. A head learns the picked labels, as
an adapt file's would, and is scored on the held-out part.
usage: python -m benchmarks.picking MODEL --data-dir DIR
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from scipy.special import expit

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.models.logistic_head import LogisticHead
from xhate_ray.predicting.exports import Export, read_export
from xhate_ray.predicting.manifest import HEAD_WEIGHTS
from xhate_ray.predicting.predictor import cutter_for
from xhate_ray.predicting.with_onnx import OnnxEmbedder
from xhate_ray.scoring.metrics import scores
from xhate_ray.scoring.offsets import logits_of
from xhate_ray.scoring.picking import nearest_to_threshold
from xhate_ray.work.refitting import Refitter, TextVectors, VectorSource

_LANGUAGES, _COUNTS, _SPLITS, _HELD_OUT = ("ar", "hr", "tr"), (50, 100, 200), 10, 600


class _Vectors(VectorSource):
    def __init__(self, export: Export, texts: Sequence[str]) -> None:
        self.reader = export.manifest.reader
        cut = cutter_for(export.folder, export.manifest).passages(texts)
        found = iter(OnnxEmbedder(export.folder).vectors([x for one in cut for x in one.all]))
        self._known = {
            text: TextVectors(np.concatenate([next(found) for _ in one.all]), one.roles)
            for text, one in zip(texts, cut, strict=True)
        }

    def lookup(self, texts: Sequence[str]) -> list[TextVectors]:
        return [self._known[text] for text in texts]


def _macro_f1s(export: Export, data: LabelledTexts) -> dict[tuple[int, str], list[float]]:
    vectors, head = _Vectors(export, data.texts), LogisticHead.load(export.folder / HEAD_WEIGHTS)
    shift = float(logits_of(export.policy.threshold))
    distances, found = vectors.logits(data.texts, head.logits) - shift, defaultdict(list)
    for seed in range(_SPLITS):
        order = np.random.default_rng(seed).permutation(len(data.texts)).tolist()
        held, pool = data.rows(order[:_HELD_OUT]), order[_HELD_OUT:]
        found[0, "none"].append(
            scores(held.labels, expit(distances[order[:_HELD_OUT]]))["f1_macro"]
        )
        for count in _COUNTS:
            unsure = nearest_to_threshold(zip(distances[pool], pool, strict=True), count)
            for way, rows in ("random", pool[:count]), ("unsure", unsure):
                logits = Refitter(head, vectors).learn(data.rows(rows), shift).logits(held.texts)
                found[count, way].append(scores(held.labels, expit(logits))["f1_macro"])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX export of a filter or a quick model")
    parser.add_argument("--data-dir", type=Path, required=True, help="it holds native/")
    arguments = parser.parse_args()
    export, each = read_export(arguments.model), {}
    for language in _LANGUAGES:
        path = arguments.data_dir / f"native/{language}.train.tsv.gz"
        each[language] = _macro_f1s(export, read_table(str(path), Reading()).data)
    for case in each[_LANGUAGES[0]]:
        means = np.mean([one[case] for one in each.values()], axis=0).tolist()
        own = ", ".join(f"{language} {fmean(one[case]):.1f}" for language, one in each.items())
        print(f"{case[0]} labels, {case[1]}: {fmean(means):.1f} (sd {stdev(means):.1f}); {own}")


if __name__ == "__main__":
    main()
