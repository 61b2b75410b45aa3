"""What the glossary adds to an exported filter's scores on native posts.

Without it, a language is in the position of one that has no list.
usage: python -m benchmarks.glossary MODEL --data-dir DIR
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import xhate_ray
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.scoring.metrics import scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an exported filter")
    parser.add_argument("--data-dir", type=Path, required=True, help="it holds native/")
    parser.add_argument("--languages", nargs="*", default=["ar", "hr", "tr"])
    parser.add_argument("--part", choices=["train", "test"], default="test")
    arguments = parser.parse_args()
    model = xhate_ray.load(arguments.model)
    manifest = replace(model.export.manifest, reader=replace(model.cutter.reader, glossary=()))
    plain = Predictor(replace(model.export, manifest=manifest))
    for language in arguments.languages:
        file = arguments.data_dir / "native" / f"{language}.{arguments.part}.tsv.gz"
        posts = read_table(str(file), Reading()).data
        with_glosses = model.own_probabilities(posts.texts)
        without = plain.own_probabilities(posts.texts)
        for name, probabilities in ("with glosses", with_glosses), ("without", without):
            found = scores(posts.labels, probabilities, model.export.policy.threshold)
            print(language, name, {x: round(found[x], 1) for x in ("f1_macro", "auroc")})
        changed = np.array(posts.labels)[with_glosses != without]
        print(f"{language}: {len(changed)} posts changed, of which {changed.sum()} are abusive")


if __name__ == "__main__":
    main()
