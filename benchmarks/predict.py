"""Texts a second: our exact and int8 paths against transformers, on the same encoder and depth.

The texts are native German posts, in the order of their file. `ratio` is the filter in int8 over
`transformers.pipeline` at its best batch size. Ours score every sentence of a post, and theirs cut
a long one. The recipes' speed differs only by how they read a text, so both use the same weights.
usage: python benchmarks/predict.py --data-dir DIR [--json]
"""

import argparse
import json
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import transformers

from xhate_ray import Experiment, pretrained
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.models.embedder import Embedder
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load, load_encoder, load_tokenizer
from xhate_ray.models.onnx_writing import write_onnx
from xhate_ray.models.tokenizing import StockTokenizer
from xhate_ray.models.writing import save_model, save_tokenizer
from xhate_ray.predicting.answers import UnknownLanguageWarning
from xhate_ray.predicting.exports import Export
from xhate_ray.predicting.manifest import HEAD_WEIGHTS, Manifest
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.reading.cutter import Cutter
from xhate_ray.reading.languages import LIBRARY
from xhate_ray.recipes.filter.recipe import Filter
from xhate_ray.recipes.quick.recipe import Quick
from xhate_ray.scoring.policy import Policy
from xhate_ray.steps.candidate import LOGISTIC
from xhate_ray.training import logistic
from xhate_ray.training.inference import span_vectors

_PIPELINE_SIZES, _SORTED_SIZES = (1, 2, 4, 8, 32), (8, 16, 32)
_TRAINING_TEXTS, _ROUNDS = 300, 3
_LONG_CHARACTERS = 3000


def german_posts(data_dir: Path, use: str) -> LabelledTexts:
    return read_table(str(data_dir / "native" / f"de.{use}.tsv.gz"), Reading()).data


def write_quick_model(model: str, data_dir: Path, folder: Path) -> Export:
    """As `xhate export` would, from a few texts and without a sweep. Its speed is the same."""
    base, max_tokens = pretrained.fetch(model), Experiment(recipe="quick").max_tokens
    stock = load_encoder(base, layers=2 * (pretrained.inspect(model, base).layers or 0) // 3)
    save_model(stock, folder)
    save_tokenizer(base, folder, model_max_length=max_tokens)
    train = german_posts(data_dir, "train").rows(range(_TRAINING_TEXTS))
    cutter = Cutter(Quick.reader, StockTokenizer(folder), max_tokens)
    first = [one.all[0] for one in cutter.beginnings(train.texts)]
    vectors = np.concatenate(span_vectors(Embedder(Encoder(stock)).eval(), first))
    logistic.fit(vectors, np.array(train.labels), penalty=1).save(folder / HEAD_WEIGHTS)
    manifest = Manifest(LOGISTIC, max_tokens, kind="logistic", reader=Quick.reader)
    return Export(folder, replace(manifest, detector=LIBRARY, languages=("de",)), Policy(0.5))


@torch.no_grad()
def _sorted_by_length(model: Any, tokenizer: Any, texts: Sequence[str], batch_size: int) -> None:
    ids = sorted(tokenizer(list(texts), truncation=True)["input_ids"], key=len)
    for start in range(0, len(ids), batch_size):
        model(**tokenizer.pad({"input_ids": ids[start : start + batch_size]}, return_tensors="pt"))


def _rate(run: Callable[[list[str]], object], texts: list[str]) -> float:
    began = time.perf_counter()
    run(texts)
    return len(texts) / (time.perf_counter() - began)


def measure(export: Export, texts: list[str]) -> dict[str, Any]:
    folder, manifest = export.folder, export.manifest
    write_onnx(folder, int8=True, max_tokens=manifest.max_tokens, with_parts=True)
    stock = load(transformers.AutoModelForSequenceClassification, folder)[0].eval()
    tokenizer = load_tokenizer(folder)
    pipeline = transformers.pipeline(
        "text-classification", stock, tokenizer=tokenizer, device="cpu"
    )
    theirs: dict[str, dict[int, Callable[[list[str]], object]]] = {
        "pipeline": {n: partial(pipeline, batch_size=n, truncation=True) for n in _PIPELINE_SIZES},
        "sorted": {
            n: partial(_sorted_by_length, stock, tokenizer, batch_size=n) for n in _SORTED_SIZES
        },
    }
    paths: dict[str, Callable[[list[str]], object]] = {}
    for recipe, one in (
        ("quick", manifest),
        ("filter", replace(manifest, reader=Filter.reader)),
    ):
        paths[f"{recipe}_exact"] = Predictor(replace(export, manifest=one), device="cpu").predict
        int8 = replace(export, manifest=replace(one, runtime="int8"))
        paths[f"{recipe}_int8"] = Predictor(int8).predict
    for run in (*paths.values(), theirs["pipeline"][1]):
        run(texts[:8])
    result: dict[str, Any] = {"texts": len(texts), "threads": torch.get_num_threads()}
    long_post = " ".join(texts)[:_LONG_CHARACTERS]
    for name, run in paths.items():
        rate = median(_rate(run, [long_post]) for _ in range(_ROUNDS))
        result[f"{name}_long_ms"] = round(1000 / rate)
    for name, by_size in theirs.items():
        rates = {size: _rate(run, texts) for size, run in by_size.items()}
        result[f"{name}_batch_size"] = best = max(rates, key=rates.__getitem__)
        paths[name] = by_size[best]
    # In turns, so that a busy minute of the machine weighs on all alike.
    rounds = [{name: _rate(run, texts) for name, run in paths.items()} for _ in range(_ROUNDS)]
    found = {name: median(one[name] for one in rounds) for name in paths}
    result |= {name: round(rate, 1) for name, rate in found.items()}
    result["exact_over_sorted"] = round(found["filter_exact"] / found["sorted"], 2)
    return result | {"ratio": round(found["filter_int8"] / found["pipeline"], 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="it holds native/de.*.tsv.gz")
    parser.add_argument("--model", default=pretrained.QUICK_MODEL)
    parser.add_argument("--texts", type=int, default=256)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UnknownLanguageWarning)
    texts = list(german_posts(arguments.data_dir, "test").texts[: arguments.texts])
    with tempfile.TemporaryDirectory() as scratch:
        export = write_quick_model(arguments.model, arguments.data_dir, Path(scratch))
        result = measure(export, texts)
    lines = (f"{name:<22}{value}" for name, value in result.items())
    print(json.dumps(result) if arguments.json else "\n".join(lines))


if __name__ == "__main__":
    main()
