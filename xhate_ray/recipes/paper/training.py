"""Run a fine-tune, predict more test sets from its weights, or teach it a few more labels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from accelerate import Accelerator

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.splits import train_and_dev
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.pack import Ints
from xhate_ray.reading.cutter import Cutter
from xhate_ray.reading.passages import Passages
from xhate_ray.reading.pooling import text_probability
from xhate_ray.recipes.paper import finetuning
from xhate_ray.recipes.paper.steps import Continuation, Finetune
from xhate_ray.scoring.metrics import Floats
from xhate_ray.scoring.offsets import logits_of
from xhate_ray.steps.set_names import DEV
from xhate_ray.training import inference
from xhate_ray.training.checkpoint import Checkpoints
from xhate_ray.training.classification import Classification, Examples
from xhate_ray.work.context import Work
from xhate_ray.work.facts import Facts


def run(step: Finetune, work: Work) -> Facts:
    train_set, dev_set = train_and_dev(step, work.folder.texts)
    train, dev = _examples(step, work, train_set), _examples(step, work, dev_set)
    task = Classification(train, dev, step.batch_size, step.seed, step.options.balance_classes)
    start, checkpoints = work.start_folder(step), work.checkpoints()
    weights = None if work.keep_weights == "none" else work.weights_file
    with work.accelerate(step.precision) as accelerator:
        model, outcome = finetuning.finetune(
            accelerator, step, start, task, checkpoints, weights, work.gpu_path
        )
        work.store(DEV, _probabilities(work, step, model, dev_set.texts))
        work.predict_tests(partial(_probabilities, work, step, model))
    return work.facts_of(outcome, step.precision)


def predict(step: Finetune, work: Work) -> None:
    with work.accelerate(step.precision) as accelerator:
        model = finetuning.load_finetuned(step, work.start_folder(step), work.folder.weights(step))
        work.predict_tests(partial(_probabilities, work, step, accelerator.prepare(model)))


@dataclass(frozen=True)
class _Continued:
    model: Classifier
    rows: Ints
    """These are the embedding rows that either training has moved."""
    predict: Callable[[Classifier, Sequence[str]], Floats]
    facts: Facts

    def logits(self, texts: Sequence[str]) -> Floats:
        return logits_of(self.predict(self.model, texts))

    def shift(self, by: float) -> None:
        self.model.lower_logit(by)

    def save(self, path: Path) -> None:
        finetuning.save_finetuned(self.model, self.rows, path)


class _Trainer:
    def __init__(self, step: Continuation, work: Work, accelerator: Accelerator) -> None:
        self._step, self._work, self._accelerator = step, work, accelerator
        self._predict = partial(_probabilities, work, step.parent)

    def load(self, weights: Path) -> _Continued:
        model, rows = self._loaded(weights)
        model = self._accelerator.prepare(model)
        self._accelerator.free_memory()  # It would hold on to the model.
        return _Continued(model, rows, self._predict, {})

    def learn(self, sample: LabelledTexts, shift: float) -> _Continued:
        step, work, parent = self._step, self._work, self._step.parent
        examples = _examples(parent, work, sample)
        seed = int(np.random.SeedSequence([parent.seed, step.draw]).generate_state(1)[0])
        balanced = len(set(sample.labels)) > 1
        task = Classification(examples, None, step.batch_size, seed, balanced)
        model, rows = self._loaded(work.folder.weights(parent))
        model.lower_logit(shift)
        # A checkpoint is for the training on the whole sample, and not for one of its folds.
        is_the_last = len(sample.labels) == step.shots and not step.cross_validated
        outcome = finetuning.train_further(
            self._accelerator,
            model,
            parent.lr,
            task,
            step.updates(len(sample.labels)),
            work.checkpoints() if is_the_last else Checkpoints(),
        )
        facts = work.facts_of(outcome, parent.precision)
        return _Continued(model, np.union1d(rows, task.token_ids()), self._predict, facts)

    def _loaded(self, weights: Path) -> tuple[Classifier, Ints]:
        parent = self._step.parent
        return finetuning.load_with_rows(parent, self._work.start_folder(parent), weights)


@contextmanager
def learner(step: Continuation, work: Work) -> Iterator[_Trainer]:
    with work.accelerate(step.parent.precision) as accelerator:
        yield _Trainer(step, work, accelerator)


def _examples(step: Finetune, work: Work, found: LabelledTexts) -> Examples:
    return Examples(work.tokens(step, found.texts), np.array(found.labels), found.sources)


def _probabilities(work: Work, step: Finetune, model: Classifier, texts: Sequence[str]) -> Floats:
    cut = _passages(work.cutter(step), tuple(texts))
    of_passages = inference.predict(model, [one.ids for text in cut for one in text.all])
    rows = np.split(of_passages[:, None], np.cumsum([len(text.all) for text in cut])[:-1])
    return np.array(
        [
            text_probability(step.reader, text.roles, own)
            for text, own in zip(cut, rows, strict=True)
        ]
    )


@lru_cache(maxsize=32)  # A reused worker predicts the same sets in every trial.
def _passages(cutter: Cutter, texts: tuple[str, ...]) -> list[Passages]:
    return cutter.passages(texts)
