"""Run a fine-tune, or predict more test sets from its weights."""

from pathlib import Path

import numpy as np

from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.splits import train_and_dev
from xhate_ray.steps.finetune import Finetune
from xhate_ray.store.folder import DEV, WEIGHTS, write_probabilities
from xhate_ray.training import finetune
from xhate_ray.training.batches import Tokens, tokenise
from xhate_ray.training.hardware import accelerate
from xhate_ray.work import Facts, Work
from xhate_ray.work.encoders import checkpoints, gpu_path, pretrained_folder, recorded, start_folder


def run(step: Finetune, work: Work, target: Path) -> Facts:
    train, dev = (_examples(step, work, part) for part in train_and_dev(step, work.folder.texts))
    balanced = step.options.balance_classes
    task = finetune.Classification(train, dev, step.batch_size, step.seed, balanced)
    weights = None if work.order.keep_weights == "none" else target / WEIGHTS
    with accelerate(work.hardware, step.precision, work.log) as accelerator:
        model, outcome = finetune.finetune(
            accelerator,
            step,
            start_folder(work, step),
            task,
            checkpoints(work),
            weights,
            gpu_path(work),
        )
        for name, tokens in ({DEV: dev.tokens} | _tests(step, work)).items():
            write_probabilities(target, name, finetune.predict(model, tokens))
    return {"training": recorded(work, outcome, step.precision)}


def predict(step: Finetune, work: Work) -> None:
    with accelerate(work.hardware, step.precision, work.log) as accelerator:
        model = finetune.load_finetuned(step, start_folder(work, step), work.folder.weights(step))
        model = accelerator.prepare(model)
        for name, tokens in _tests(step, work).items():
            write_probabilities(work.folder.of(step), name, finetune.predict(model, tokens))


def _tests(step: Finetune, work: Work) -> dict[str, Tokens]:
    names = work.order.job.tests
    return {name: _examples(step, work, work.folder.texts(name)).tokens for name in names}


def _examples(step: Finetune, work: Work, found: LabelledTexts) -> finetune.Examples:
    tokens = tokenise(pretrained_folder(work, step.model), found.texts, step.max_tokens)
    return finetune.Examples(tokens, np.array(found.labels))
