"""Train a filter, predict more test sets with it, or correct its head with a few labels."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator

from xhate_ray.data import changes
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.kinds import Kinds, learnable, loss_weights
from xhate_ray.data.splits import train_and_dev
from xhate_ray.models.embedder import Embedder
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder, load_tensors
from xhate_ray.models.logistic_head import Heads, LogisticHead
from xhate_ray.models.writing import save_tensors
from xhate_ray.pretrained.model_files import damaged
from xhate_ray.process import heartbeat, memory
from xhate_ray.reading.cutter import Cutter
from xhate_ray.recipes.filter.model import NO_SOURCE, Example, SpanClassification, SpanClassifier
from xhate_ray.recipes.filter.steps import BriefFinetune, BriefRefit
from xhate_ray.scoring.metrics import Scored, dev_scores
from xhate_ray.steps.set_names import DEV
from xhate_ray.training import loop
from xhate_ray.training.batches import updates_per_epoch
from xhate_ray.training.checkpoint import REMAKE, load_weights, misfit, weights_of
from xhate_ray.training.inference import span_vectors
from xhate_ray.work.context import Work
from xhate_ray.work.facts import Facts
from xhate_ray.work.refitting import Refitter, TextVectors, VectorSource

_TEXTS_AT_ONCE = 2048


class _Vectors(VectorSource):
    """The vectors of a filter's encoder. Each text is encoded when it is first asked for."""

    def __init__(
        self,
        accelerator: Accelerator,
        cutter: Cutter,
        embedder: Callable[[], Embedder],
        known: dict[str, TextVectors] | None = None,
    ) -> None:
        self._accelerator, self._cutter, self._embedder = accelerator, cutter, embedder
        self.reader = cutter.reader
        self._known = {} if known is None else known

    def lookup(self, texts: Sequence[str]) -> list[TextVectors]:
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        for some in _in_chunks(new):
            cut = self._cutter.passages(some)
            with self._accelerator.autocast():
                found = iter(span_vectors(self._embedder(), [x for one in cut for x in one.all]))
            for text, passages in zip(some, cut, strict=True):
                rows = [next(found) for _ in passages.all]
                self._known[text] = TextVectors(np.concatenate(rows), passages.roles)
        return [self._known[text] for text in texts]


def run(step: BriefFinetune, work: Work) -> Facts:
    train, dev = train_and_dev(step, work.folder.texts)
    cutter, latest = work.cutter(step), list[tuple[Heads, Scored]]()
    kinds = learnable(train.kinds)
    examples = _examples(step, cutter, train, kinds)
    embedder = _new_embedder(step, work.start_folder(step))
    sources = max(1, *(example.source + 1 for example in examples))
    model = SpanClassifier(embedder, step.dropout, sources, step.interpolation, [*kinds])
    with work.accelerate(step.precision) as accelerator:
        new_vectors = partial(_Vectors, accelerator, cutter, lambda: embedder)

        def evaluate(model: SpanClassifier) -> dict[str, float]:
            vectors = new_vectors()
            with model.interpolated():
                heads = model.logistic_heads(scale=vectors.of(dev.texts).std(axis=0) + 1e-6)
                latest[:] = [(heads, vectors.scored(dev.texts, heads))]
            return {f"dev/{name}": x for name, x in dev_scores(dev, latest[0][1].abusive).items()}

        task = SpanClassification(examples, step.reader, step.batch_size, step.seed, evaluate)
        own_rates = dict.fromkeys(("head", "source_biases"), step.head_lr)
        state = loop.start(accelerator, model, step.lr, own_rates=own_rates)
        schedule = _schedule(step, len(examples))
        outcome = loop.train(accelerator, state, task, schedule, work.checkpoints())
        state.release()
        if not latest:  # It has resumed after its last evaluation.
            evaluate(model)
        heads, on_dev = latest[0]
        work.store(DEV, *on_dev)
        with model.interpolated():
            # The heads have the names by which `Heads.load` finds them.
            arrays = {name: torch.from_numpy(value) for name, value in heads.arrays.items()}
            save_tensors(weights_of(embedder) | arrays, work.weights_file)
            _predict_tests(work, heads, new_vectors)
    return work.facts_of(outcome, step.precision, epochs=step.epochs_of(len(examples)))


def predict(step: BriefFinetune, work: Work) -> None:
    heads = Heads.load(work.folder.weights(step))
    with work.accelerate(step.precision) as accelerator:
        embedder = _loader(step, work, accelerator)
        new_vectors = partial(_Vectors, accelerator, work.cutter(step), embedder)
        _predict_tests(work, heads, new_vectors)


@contextmanager
def learner(step: BriefRefit, work: Work) -> Iterator[Refitter]:
    parent, weights = step.parent, work.folder.weights(step.parent)
    known = _vectors_of(weights, weights.stat().st_mtime_ns)
    with work.accelerate(parent.precision) as accelerator:
        embedder = _loader(parent, work, accelerator)
        vectors = _Vectors(accelerator, work.cutter(parent), embedder, known)
        yield Refitter(LogisticHead.load(weights), vectors)


def load_embedder(step: BriefFinetune, start: Path, path: Path) -> Embedder:
    embedder, weights = _new_embedder(step, start), load_tensors(path, REMAKE)
    if name := misfit(embedder, weights):
        raise damaged(path, f"it lacks {name}", REMAKE)
    load_weights(embedder, weights)
    return embedder.eval()


def _new_embedder(step: BriefFinetune, start: Path) -> Embedder:
    memory.kept.clear()
    encoder = Encoder(load_encoder(start, layers=step.layer))
    encoder.freeze(step.frozen_layers)
    return Embedder(encoder)


def _schedule(step: BriefFinetune, texts: int) -> loop.Schedule:
    epoch = updates_per_epoch(texts, step.batch_size)
    updates = epoch * step.epochs_of(texts)
    warmup, eval_every = math.floor(step.warmup_share * updates), epoch if step.epochs else updates
    return loop.Schedule(step.seed, eval_every, updates, warmup_updates=warmup, decay=True)


@lru_cache(maxsize=1)
def _vectors_of(weights: Path, written_at: int) -> dict[str, TextVectors]:
    """Keep the vectors for the worker's next job, since every draw reads the same test sets."""
    return {}


def _predict_tests(work: Work, heads: Heads, vectors: Callable[[], _Vectors]) -> None:
    """Take new `vectors` for each chunk, so that those of a large set are not all kept."""
    for name in work.tests:
        chunks = _in_chunks(work.folder.texts(name).texts)
        work.store(name, *Scored.joined([vectors().scored(some, heads) for some in chunks]))


def _loader(step: BriefFinetune, work: Work, accelerator: Accelerator) -> Callable[[], Embedder]:
    start, weights = work.start_folder(step), work.folder.weights(step)
    return cache(lambda: load_embedder(step, start, weights).to(accelerator.device))


def _examples(
    step: BriefFinetune, cutter: Cutter, train: LabelledTexts, kinds: Kinds
) -> list[Example]:
    rng, changed = random.Random(step.seed), changes.TELLING_NOTHING
    texts = [
        rng.choice(changed)(text, rng) if rng.random() < step.changed_share else text
        for text in train.texts
    ]
    cut = cutter.beginnings(texts)
    weights = [step.kind_weight * len(cut) * loss_weights(x, train.labels) for x in kinds.values()]
    return [
        Example(
            cut[row],
            train.labels[row],
            source,
            [values[row] for values in kinds.values()],
            [of_kind[row] for of_kind in weights],
        )
        for row, source in enumerate(_source_numbers(train))
    ]


def _source_numbers(train: LabelledTexts) -> list[int]:
    sources = train.sources or ("",) * len(train.texts)
    classes = Counter(name for name, _ in dict.fromkeys(zip(sources, train.labels, strict=True)))
    numbers = {name: n for n, name in enumerate(name for name in classes if classes[name] > 1)}
    return [numbers.get(name, NO_SOURCE) for name in sources]


def _in_chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    for start in heartbeat.each(range(0, len(texts), _TEXTS_AT_ONCE)):
        yield texts[start : start + _TEXTS_AT_ONCE]
