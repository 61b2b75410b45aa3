"""Carry out one job on this machine: read from the results folder, work, and publish to it."""

import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from xhate_ray import pretrained
from xhate_ray.backlog import Job
from xhate_ray.data import corpus_sampling, corpus_sources
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.splits import train_and_dev
from xhate_ray.steps import Corpus, Finetune, GpuPath, Mlm
from xhate_ray.store.folder import (
    DEV,
    MODEL,
    RECORD,
    WEIGHTS,
    ResultsFolder,
    write_json,
    write_probabilities,
)
from xhate_ray.store.records import Point, Record, Training
from xhate_ray.sweep.installation import versions
from xhate_ray.sweep.order import Order
from xhate_ray.training import finetune, mlm
from xhate_ray.training.batches import Tokens, tokenise
from xhate_ray.training.checkpoint import Checkpoints
from xhate_ray.training.hardware import Hardware, accelerate
from xhate_ray.training.loop import Outcome


def execute(order: Order, log: Callable[[Point], None]) -> None:
    job, folder = order.job, ResultsFolder(order.out)
    step = job.step
    if job.action == "train" and folder.is_finished(step):
        return  # An earlier attempt published it, and died before it could say so.
    if step.parent:
        folder.catch_up(step.parent)
    hardware = Hardware(order.slot.gpu, order.slot.cpus, order.accumulation_steps)
    work = _Work(order, job, folder, hardware, log)
    if job.action == "predict":
        assert isinstance(step, Finetune)
        folder.catch_up(step)
        work.predict(step)
        return
    started = time.time()
    with folder.workbench(step).publishing(replace=job.action == "retrain") as staging:
        facts: dict[str, Any]
        match step:
            case Corpus():
                facts = {"corpus": work.draw_corpus(step, staging)}
            case Mlm():
                facts = {"training": work.adapt(step, staging)}
            case Finetune():
                facts = {"training": work.fine_tune(step, staging)}
        # After a resumption, the training alone has taken longer than this attempt.
        seconds = max(time.time() - started, getattr(facts.get("training"), "seconds", 0))
        host = socket.gethostname()
        record = Record(step, started, seconds, host, hardware.describe(), versions(), **facts)
        write_json(staging / RECORD, record)


@dataclass(frozen=True)
class _Work:
    order: Order
    job: Job
    folder: ResultsFolder
    hardware: Hardware
    log: Callable[[Point], None]

    def draw_corpus(self, step: Corpus, staging: Path) -> corpus_sampling.CorpusFacts:
        location = self.folder.pins().corpora[step.language].location
        variants, facts = corpus_sampling.draw(
            step,
            corpus_sources.documents(location, step.source.version, step.column),
            self.folder.cues(step.cues),
            self.folder.texts(*(test.name for test in step.excluded)).texts,
        )
        for variant, sentences in variants.items():
            (staging / f"{variant}.txt").write_text("\n".join(sentences) + "\n", encoding="utf-8")
        return facts

    def adapt(self, step: Mlm, staging: Path) -> Training:
        base = self._base(step)
        corpus = (self.folder.of(step.parent) / f"{step.variant}.txt").read_text(encoding="utf-8")
        sentences = tokenise(base, tuple(corpus.splitlines()), step.max_tokens)
        with accelerate(self.hardware, step.precision, self.log) as accelerator:
            checkpoints, target, path = self._checkpoints(), staging / MODEL, self._gpu_path()
            outcome = mlm.adapt(accelerator, step, base, sentences, checkpoints, target, path)
        return self._training(step, outcome)

    def fine_tune(self, step: Finetune, staging: Path) -> Training:
        train, dev = (self._examples(step, part) for part in train_and_dev(step, self.folder.texts))
        balanced = step.regimen.balance_classes
        task = finetune.Classification(train, dev, step.batch_size, step.seed, balanced)
        weights = None if self.order.keep_weights == "none" else staging / WEIGHTS
        with accelerate(self.hardware, step.precision, self.log) as accelerator:
            model, outcome = finetune.finetune(
                accelerator,
                step,
                self._start(step),
                task,
                self._checkpoints(),
                weights,
                self._gpu_path(),
            )
            for name, tokens in ({DEV: dev.tokens} | self._tests(step)).items():
                write_probabilities(staging, name, finetune.predict(model, tokens))
        return self._training(step, outcome)

    def predict(self, step: Finetune) -> None:
        with accelerate(self.hardware, step.precision, self.log) as accelerator:
            model = finetune.load_finetuned(step, self._start(step), self.folder.weights(step))
            model = accelerator.prepare(model)
            for name, tokens in self._tests(step).items():
                write_probabilities(self.folder.of(step), name, finetune.predict(model, tokens))

    def _tests(self, step: Finetune) -> dict[str, Tokens]:
        return {
            name: self._examples(step, self.folder.texts(name)).tokens for name in self.job.tests
        }

    def _examples(self, step: Finetune, found: LabelledTexts) -> finetune.Examples:
        tokens = tokenise(self._base(step), found.texts, step.max_tokens)
        return finetune.Examples(tokens, np.array(found.labels))

    def _base(self, step: Mlm | Finetune) -> Path:
        model = self.order.models[step.model.name]
        return pretrained.fetch(model.location, model.revision)

    def _start(self, step: Finetune) -> Path:
        return self.folder.adapted_model(step.parent) if step.parent else self._base(step)

    def _gpu_path(self) -> GpuPath:
        return self.order.gpu_path if self.hardware.gpu else "standard"

    def _checkpoints(self) -> Checkpoints:
        path = self.folder.workbench(self.job.step).checkpoint
        return Checkpoints(path, 60 * self.order.checkpoint_minutes)

    def _training(self, step: Mlm | Finetune, outcome: Outcome) -> Training:
        progress = outcome.progress
        return Training(
            curve=progress.curve,
            best=outcome.best,
            stop_reason=outcome.stop_reason,
            updates=progress.updates,
            tokens=progress.tokens,
            seconds=progress.seconds,
            precision=self.hardware.precision(step.precision),
            keep_weights=self.order.keep_weights == "all",
        )
