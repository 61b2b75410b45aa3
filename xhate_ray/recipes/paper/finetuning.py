"""Fine-tune a classifier, and save and load its weights.

CUDA graphs hold the addresses of its weights and of Adam's state. So where they are used the
model stays in its worker, and the next trial of the same group only resets the values.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from accelerate import Accelerator

from xhate_ray.models.classifier import Classifier
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder, load_tensors
from xhate_ray.models.pack import Ints
from xhate_ray.models.vocabulary import OnlyRows
from xhate_ray.models.writing import save_tensors
from xhate_ray.pretrained.model_files import damaged
from xhate_ray.process import memory
from xhate_ray.recipes.paper.steps import Finetune
from xhate_ray.steps import GpuPath
from xhate_ray.steps.candidate import LINEAR
from xhate_ray.training import loop
from xhate_ray.training.batches import updates_per_epoch
from xhate_ray.training.checkpoint import (
    REMAKE,
    Checkpoints,
    State,
    load_weights,
    misfit,
    weights_of,
)
from xhate_ray.training.classification import Classification
from xhate_ray.training.loop import Outcome, Schedule, train
from xhate_ray.training.replay import replays_for

_ROWS = "embedding_rows"


def finetune(
    accelerator: Accelerator,
    step: Finetune,
    start: Path,
    task: Classification,
    checkpoints: Checkpoints,
    weights_file: Path | None = None,
    gpu_path: GpuPath = "standard",
) -> tuple[Classifier, Outcome]:
    """Train from the checkpoint in the folder `start`, and return the best state on dev."""
    eval_every = step.eval_every or updates_per_epoch(len(task.train.labels), step.batch_size)
    schedule = Schedule(
        seed=step.seed,
        eval_every=eval_every,
        max_updates=eval_every * step.max_evaluations,
        select_by=step.select_by,
        patience=step.patience,
        warmup_updates=step.options.warmup_updates,
        decay=step.options.decay,
    )
    ids = task.token_ids()
    with _ready_to_train(accelerator, step, start, ids, gpu_path) as (model, state):
        outcome = train(accelerator, state, task, schedule, checkpoints)
        if weights_file:  # The other embedding rows are still those of `start`.
            save_tensors(weights_of(model) | {_ROWS: torch.as_tensor(ids)}, weights_file)
    return model, outcome


def train_further(
    accelerator: Accelerator,
    model: Classifier,
    lr: float,
    task: Classification,
    updates: int,
    checkpoints: Checkpoints,
) -> Outcome:
    """Train a finished fine-tune further, and leave it in its last state."""
    schedule = Schedule(task.seed, eval_every=updates, max_updates=updates, decay=True)
    with OnlyRows(model.encoder.stock, task.token_ids()):
        state = loop.start(accelerator, model, lr)
        outcome = train(accelerator, state, task, schedule, checkpoints)
        state.release()
    accelerator.free_memory()  # It would hold on to the model of every fold.
    return outcome


def save_finetuned(model: Classifier, rows: Ints, weights_file: Path) -> None:
    """Save the trained weights and the embedding `rows` of a model that has its full vocabulary."""
    with OnlyRows(model.encoder.stock, rows):
        save_tensors(weights_of(model) | {_ROWS: torch.as_tensor(rows)}, weights_file)


def load_finetuned(step: Finetune, start: Path, weights_file: Path) -> Classifier:
    return load_with_rows(step, start, weights_file)[0]


def load_with_rows(step: Finetune, start: Path, weights_file: Path) -> tuple[Classifier, Ints]:
    memory.kept.clear()
    model = new_classifier(step, start)
    weights = load_tensors(weights_file, REMAKE)
    rows, table = weights.get(_ROWS), model.encoder.stock.get_input_embeddings().weight
    if rows is None or not ((rows >= 0) & (rows < len(table))).all():
        raise damaged(weights_file, "its embedding rows are not the model's", REMAKE)
    with OnlyRows(model.encoder.stock, rows.numpy()):
        if name := misfit(model, weights):
            raise damaged(weights_file, f"it lacks {name}", REMAKE)
        load_weights(model, weights)
    return model, rows.numpy()


def new_classifier(step: Finetune, start: Path) -> Classifier:
    encoder = Encoder(load_encoder(start, with_pooler=step.head != LINEAR))
    if step.options.freeze_embeddings:
        encoder.freeze(step.options.freeze_layers)
    torch.manual_seed(step.seed)
    return Classifier(encoder, step.dropout, step.head)


class _CachedModel:
    def __init__(
        self, accelerator: Accelerator, step: Finetune, start: Path, ids: Ints, gpu_path: GpuPath
    ) -> None:
        model = self.model = new_classifier(step, start)
        self.rows = OnlyRows(model.encoder.stock, ids)
        # The other heads' shapes vary from batch to batch, so a CUDA graph cannot replay them.
        replays = replays_for(model.encoder, gpu_path) if step.head == LINEAR else None
        with self.rows:
            self.state = loop.start(accelerator, model, step.lr, replays)
            encoder = weights_of(model.encoder) if replays else {}
            self._pretrained = {name: value.clone() for name, value in encoder.items()}

    def reset(self, step: Finetune) -> None:
        assert self.state.replays
        load_weights(self.model.encoder, self._pretrained)
        torch.manual_seed(step.seed)
        load_weights(self.model.head, weights_of(self.model.new_head(step.dropout)))
        self.model.head[0].p = self.state.replays.constants = step.dropout  # type: ignore[assignment]
        self.state.restart(step.lr)


@contextmanager
def _ready_to_train(
    accelerator: Accelerator, step: Finetune, start: Path, ids: Ints, gpu_path: GpuPath
) -> Iterator[tuple[Classifier, State]]:
    """Yield a model and its training state. In the block it has only the embedding rows `ids`."""
    place = accelerator.device, accelerator.mixed_precision, gpu_path
    key = start, step.model, step.head, step.options, ids.tobytes(), place
    cached = memory.kept.pop(key, None)  # It is put back only if the trial succeeds.
    memory.kept.clear()
    cached = cached or _CachedModel(accelerator, step, start, ids, gpu_path)
    with cached.rows:
        if cached.state.replays:
            cached.reset(step)
        yield cached.model, cached.state
        if cached.state.replays:
            memory.kept[key] = cached
        else:
            cached.state.release()
