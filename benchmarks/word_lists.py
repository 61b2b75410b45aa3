"""How much lists of 10,000 entries each slow predicting.

The entries are the words and word pairs of other German posts, so many of them match.
usage: python -m benchmarks.word_lists MODEL --data-dir DIR
"""

import argparse
import itertools
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import median

import xhate_ray
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.predicting.predictor import Predictor

_ENTRIES, _TEXTS, _ROUNDS = 10_000, 400, 5


def _seconds(model: Predictor, texts: tuple[str, ...]) -> float:
    began = time.perf_counter()
    model.answers(model.read(texts, [None] * len(texts)))
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder that `xhate export` wrote")
    parser.add_argument("--data-dir", type=Path, required=True, help="it holds native/")
    arguments = parser.parse_args()
    others, texts = (
        read_table(str(arguments.data_dir / f"native/de.{part}.tsv.gz"), Reading()).data.texts
        for part in ("train", "test")
    )
    words = [word for text in others for word in text.casefold().split() if word.isalpha()]
    phrases = Counter([*words, *map(" ".join, itertools.pairwise(words))])
    # Common words would make the posts shorter, and so hide what the lists cost.
    rare = [phrase for phrase, count in phrases.items() if count == 1 and "http" not in phrase]
    plain = xhate_ray.load(arguments.model)
    allow, deny = tuple(rare[:_ENTRIES]), tuple(rare[_ENTRIES : 2 * _ENTRIES])
    policy = replace(plain.export.policy, allow=allow, deny=deny)
    listed, began = plain.with_policy_of(replace(plain.export, policy=policy)), time.perf_counter()
    read = listed.read(texts[:_TEXTS], [None] * _TEXTS)
    print(
        f"{len(allow):,} and {len(deny):,} entries are ready in {time.perf_counter() - began:.1f} s"
    )
    print(f"{sum(any(one.listed) for one in read) / _TEXTS:.0%} of the posts hold one")
    pairs = [[_seconds(x, texts[:_TEXTS]) for x in (plain, listed)] for _ in range(_ROUNDS)]
    print(
        f"predicting takes {median(with_lists / without - 1 for without, with_lists in pairs):+.1%}"
    )


if __name__ == "__main__":
    main()
