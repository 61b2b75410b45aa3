"""The reader's time: on hostile posts of two sizes, and as a share of predicting.

The usual size is Perspective's limit. In linear time, ten times that takes ten times as long.
usage: python -m benchmarks.reading MODEL --data-dir DIR
"""

import argparse
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import xhate_ray
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.predicting.predictor import Predictor

_USUAL_CHARACTERS = 20_000
_REPEATED = {
    "prose": "This is a plain sentence. ",
    "short sentences": "a. ",
    "combining marks": "\u0301\u0316",
    "Tibetan marks": "\u0f73\u0f7a",
    "open tags": "<a <!-- ",
    "nested quotes": "[quote]<blockquote>a",
    "quoted lines": "> a\n",
    "emphasis": "*a _b ~~",
    "brackets": "[a](",
    "links": "http://a.b/...",
    "dots": "a.",
    "handles": "@ab ",
    "lines": "a b\n",
    "spaces": " \t",
    "hashtags": "#aB",
    "one word": "a",
    "leetspeak": "a1",
    "spaced letters": "a ",
    "rude words": "Arschloch ",
    "rude Chinese": "傻",
    "emoji": "😀🖕 ",
}


def _seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an export")
    parser.add_argument("--data-dir", type=Path, required=True, help="it holds native/")
    arguments = parser.parse_args()
    model = xhate_ray.load(arguments.model)
    for name, unit in _REPEATED.items():
        texts = ("a" + unit * (times * _USUAL_CHARACTERS // len(unit)) for times in (1, 10))
        usual, large = (_seconds(partial(_read, model, [text])) for text in texts)
        print(f"{name:<18}{usual:7.3f} s{large:7.2f} s{large / usual:6.1f} times", flush=True)
    files = sorted((arguments.data_dir / "native").glob("*.train.tsv.gz"))
    posts = [x for file in files for x in read_table(str(file), Reading()).data.texts[:100]]
    reading = _seconds(partial(_read, model, posts))
    predicting = reading + _seconds(partial(model.answers, model.read(posts, [None] * len(posts))))
    print(f"Reading is {reading / predicting:.1%} of predicting {len(posts)} native posts.")


def _read(model: Predictor, texts: list[str]) -> None:
    """Cut and tokenise the texts, tell their languages, and place their sentences."""
    for text in model.read(texts, [None] * len(texts)):
        if post := text.passages.post:
            post.as_written([*text.passages.places.values()])


if __name__ == "__main__":
    main()
