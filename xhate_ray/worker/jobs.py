"""Do a job of any kind. A recipe's steps run themselves, and the others are run here."""

import socket
import time
from functools import partial
from pathlib import Path

from xhate_ray.data import corpus_sampling, corpus_sources
from xhate_ray.files.json_files import write_json
from xhate_ray.process import heartbeat
from xhate_ray.recipes.parts import Learning, Runnable, Trainable
from xhate_ray.schedule.queue import Order
from xhate_ray.steps import Step
from xhate_ray.steps.baseline import Baseline
from xhate_ray.steps.corpus import Corpus
from xhate_ray.steps.mlm import Mlm
from xhate_ray.store.folder import MODEL, RECORD, WEIGHTS, ResultsFolder, write_probabilities
from xhate_ray.store.installation import versions
from xhate_ray.store.records import Record
from xhate_ray.training.batches import tokenise
from xhate_ray.training.checkpoint import Checkpoints
from xhate_ray.training.hardware import Hardware, Log
from xhate_ray.training.mlm import adapt
from xhate_ray.work.context import Work
from xhate_ray.work.facts import Facts
from xhate_ray.worker import baseline, few_shot

_LONGEST_STALL_SECONDS = 30 * 60  # A hub that limits its rate keeps a stream waiting for minutes.


def execute(order: Order, log: Log) -> None:
    job, step, folder = order.job, order.job.step, ResultsFolder(order.out)
    if job.action == "train" and folder.is_finished(step):
        return  # An earlier attempt published it, and died before it could say so.
    if step.depends_on:
        folder.catch_up(step.depends_on)
    if job.action == "predict":
        folder.catch_up(step)
        _predict(step, _work(order, folder, folder.of(step), log), folder)
        return
    started = time.time()
    with folder.staging(step).publishing(replace=job.action == "retrain") as target:
        work = _work(order, folder, target, log)
        facts = _run(step, work, folder)
        seconds = time.time() - started
        if "training" in facts:  # A resumed training has taken longer than this attempt alone.
            seconds = max(seconds, facts["training"].seconds)
        if order.slot.gpu:
            facts.setdefault("gpu_path", "standard")
        host, hardware = socket.gethostname(), work.hardware.describe()
        write_json(
            target / RECORD, Record(step, started, seconds, host, hardware, versions(), **facts)
        )


def _work(order: Order, folder: ResultsFolder, target: Path, log: Log) -> Work:
    checkpoint = folder.staging(order.job.step).checkpoint
    return Work(
        folder=folder,
        target=target,
        weights_file=target / WEIGHTS,
        store=partial(write_probabilities, target),
        tests=order.job.tests,
        models=order.models,
        hardware=Hardware(order.slot.gpu, order.slot.cpus, order.accumulation_steps),
        gpu_path=order.gpu_path if order.slot.gpu else "standard",
        checkpoints=partial(Checkpoints, checkpoint, 60 * order.checkpoint_minutes),
        keep_weights=order.keep_weights,
        log=log,
    )


def _run(step: Step, work: Work, folder: ResultsFolder) -> Facts:
    match step:
        case Runnable():
            return step.run(work)
        case Learning():
            return few_shot.run(step, work, folder, keeps_weights=step.keeps_weights)
        case Baseline():
            return baseline.run(step, work, folder)
        case Corpus():
            return _sample_corpus(step, work, folder)
        case Mlm():
            return _adapt(step, work)
    raise TypeError(f"{type(step).__name__} must extend Runnable or Learning.")


def _predict(step: Step, work: Work, folder: ResultsFolder) -> None:
    match step:
        case Trainable():
            step.predict(work)
        case Learning():
            few_shot.predict(step, work, folder)
        case _:  # A baseline is fitted again in seconds, and storing it would need a pickle.
            _run(step, work, folder)


def _sample_corpus(step: Corpus, work: Work, folder: ResultsFolder) -> Facts:
    location = folder.pins().corpora[step.language].location
    documents = corpus_sources.documents(location, step.source.version, step.column)
    with heartbeat.pause(_LONGEST_STALL_SECONDS):
        variants, facts = corpus_sampling.sample_corpus(
            step,
            heartbeat.each(documents),
            folder.cues(step.cues),
            folder.texts(*(test.name for test in step.excluded)).texts,
        )
    for variant, sentences in variants.items():
        (work.target / f"{variant}.txt").write_text("\n".join(sentences) + "\n", encoding="utf-8")
    return {"corpus": facts}


def _adapt(step: Mlm, work: Work) -> Facts:
    base = work.pretrained_folder(step.model)
    corpus = (work.folder.of(step.parent) / f"{step.variant}.txt").read_text(encoding="utf-8")
    sentences = tokenise(base, tuple(corpus.splitlines()), step.max_tokens)
    with work.accelerate(step.precision) as accelerator:
        target = work.target / MODEL
        outcome = adapt(
            accelerator, step, base, sentences, work.checkpoints(), target, work.gpu_path
        )
    return work.facts_of(outcome, step.precision)
