"""Train a filter, predict more test sets with it, or correct its head with a few labels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
from accelerate import Accelerator
from scipy.special import expit

from xhate_ray import heartbeat
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.splits import train_and_dev
from xhate_ray.models.embedder import Embedder
from xhate_ray.models.logistic_head import Head
from xhate_ray.models.span_classifier import SpanClassifier
from xhate_ray.reading.cutter import Cutter
from xhate_ray.scoring.metrics import Floats, dev_scores
from xhate_ray.steps.filter import Filter, FilterRefit
from xhate_ray.store.folder import DEV, write_probabilities
from xhate_ray.store.vectors import TextVectors, VectorSource
from xhate_ray.training.filter import Example, Filtering, load_embedder, save_filter, train_filter
from xhate_ray.training.hardware import accelerate
from xhate_ray.training.inference import span_vectors
from xhate_ray.work.context import Facts, Work
from xhate_ray.work.encoders import checkpoints, recorded, start_folder
from xhate_ray.work.refit import Refitter

_TEXTS_AT_ONCE = 2048


class _Encoder(VectorSource):
    """The vectors of a filter's encoder. Each text is encoded when it is first asked for."""

    def __init__(
        self,
        step: Filter,
        accelerator: Accelerator,
        cutter: Cutter,
        embedder: Callable[[], Embedder],
        known: dict[str, TextVectors] | None = None,
    ) -> None:
        self._accelerator, self._cutter, self._embedder = accelerator, cutter, embedder
        self.reader = step.reader
        self._known = {} if known is None else known

    def lookup(self, texts: Sequence[str]) -> list[TextVectors]:
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        for some in _in_chunks(new):
            cut = self._cutter.passages(some)
            with self._accelerator.autocast():
                found = iter(span_vectors(self._embedder(), [x for one in cut for x in one.all]))
            for text, passages in zip(some, cut, strict=True):
                rows = [next(found) for _ in passages.all]
                self._known[text] = TextVectors(*passages.divided(rows))
        return [self._known[text] for text in texts]


def run(step: Filter, work: Work, target: Path) -> Facts:
    train, dev = train_and_dev(step, work.folder.texts)
    cutter = work.cutter(step)
    with accelerate(work.hardware, step.precision, work.log) as accelerator:
        latest: list[tuple[Head, Floats]] = []

        def evaluate(model: SpanClassifier) -> dict[str, float]:
            vectors = _Encoder(step, accelerator, cutter, lambda: model.embedder)
            with model.interpolated():
                head = model.logistic_head(scale=vectors.of(dev.texts).std(axis=0) + 1e-6)
                latest[:] = [(head, expit(vectors.logits(dev.texts, head.logits)))]
            return {f"dev/{name}": x for name, x in dev_scores(dev, latest[0][1]).items()}

        task = Filtering(step, _examples(cutter, train), evaluate)
        start = start_folder(work, step)
        model, outcome = train_filter(accelerator, step, start, task, checkpoints(work))
        if not latest:  # It has resumed after its last evaluation.
            evaluate(model)
        head, on_dev = latest[0]
        write_probabilities(target, DEV, on_dev)
        encoder = partial(_Encoder, step, accelerator, cutter, lambda: model.embedder)
        with model.interpolated():
            save_filter(model.embedder, head, work.weights_file(target))
            _predict_tests(work, target, head, encoder)
    return {"training": recorded(work, outcome, step.precision)}


def predict(step: Filter, work: Work) -> None:
    with accelerate(work.hardware, step.precision, work.log) as accelerator:
        encoder = partial(
            _Encoder, step, accelerator, work.cutter(step), _loader(step, work, accelerator)
        )
        _predict_tests(work, work.folder.of(step), Head.load(work.folder.weights(step)), encoder)


@contextmanager
def learner(step: FilterRefit, work: Work) -> Iterator[Refitter]:
    parent, weights = step.parent, work.folder.weights(step.parent)
    known = _vectors_of(weights, weights.stat().st_mtime_ns)
    with accelerate(work.hardware, parent.precision, work.log) as accelerator:
        embedder = _loader(parent, work, accelerator)
        vectors = _Encoder(parent, accelerator, work.cutter(parent), embedder, known)
        yield Refitter(Head.load(weights), vectors)


@lru_cache(maxsize=1)
def _vectors_of(weights: Path, written_at: int) -> dict[str, TextVectors]:
    """Keep the vectors for the worker's next job, since every draw reads the same test sets."""
    return {}


def _predict_tests(work: Work, target: Path, head: Head, encoder: Callable[[], _Encoder]) -> None:
    def probabilities(name: str) -> Floats:
        # A new encoder for each chunk, so that a large set's vectors are not all kept.
        chunks = _in_chunks(work.folder.texts(name).texts)
        found: Floats = expit(np.concatenate([encoder().logits(x, head.logits) for x in chunks]))
        return found

    work.predict_tests(target, probabilities)


def _loader(step: Filter, work: Work, accelerator: Accelerator) -> Callable[[], Embedder]:
    start, weights = start_folder(work, step), work.folder.weights(step)
    return cache(lambda: load_embedder(step, start, weights).to(accelerator.device))


def _examples(cutter: Cutter, train: LabelledTexts) -> list[Example]:
    numbers = {name: number for number, name in enumerate(dict.fromkeys(train.sources))}
    sources = [numbers[name] for name in train.sources] or [0] * len(train.texts)
    cut = cutter.beginnings(train.texts)
    return [Example(*one) for one in zip(cut, train.labels, sources, strict=True)]


def _in_chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    for start in heartbeat.each(range(0, len(texts), _TEXTS_AT_ONCE)):
        yield texts[start : start + _TEXTS_AT_ONCE]
