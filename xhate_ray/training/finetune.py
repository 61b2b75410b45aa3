"""Fine-tune a classifier, and predict with one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from xhate_ray.metrics import scores
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder
from xhate_ray.models.pack import Ints, Pack
from xhate_ray.models.vocabulary import only_rows
from xhate_ray.steps import Finetune
from xhate_ray.training.batches import Tokens, evaluation_batches, training_batch
from xhate_ray.training.checkpoint import Checkpoints, load_weights, weights_of
from xhate_ray.training.loop import Outcome, Schedule, train

_ROWS = "embedding_rows"


@dataclass(frozen=True)
class Examples:
    tokens: Tokens
    labels: Ints


@dataclass(frozen=True)
class Classification:
    train: Examples
    dev: Examples
    batch_size: int
    seed: int

    def loss(self, model: nn.Module, update: int) -> tuple[Tensor, int]:
        texts = training_batch(len(self.train.labels), self.batch_size, self.seed, update)
        pack = Pack.of([self.train.tokens[text] for text in texts])
        logits = model(pack)
        labels = torch.as_tensor(self.train.labels[texts], device=logits.device)
        return F.cross_entropy(logits, labels), len(pack.ids)

    def evaluate(self, model: nn.Module) -> dict[str, float]:
        dev_scores = scores(self.dev.labels, predict(model, self.dev.tokens))
        return {f"dev/{metric}": score for metric, score in dev_scores.items()}

    def token_ids(self) -> Ints:
        return np.unique(np.concatenate([*self.train.tokens, *self.dev.tokens])).astype(np.int64)


def new_classifier(step: Finetune, start: Path) -> Classifier:
    encoder = Encoder(load_encoder(start))
    torch.manual_seed(step.seed)
    return Classifier(encoder, step.dropout)


def finetune(
    accelerator: Accelerator,
    step: Finetune,
    start: Path,
    task: Classification,
    checkpoints: Checkpoints,
    weights_file: Path | None = None,
) -> tuple[Classifier, Outcome]:
    """Train from the checkpoint in the folder `start`, and return the best state on dev."""
    model = new_classifier(step, start)
    schedule = Schedule(
        lr=step.lr,
        seed=step.seed,
        eval_every=step.eval_every,
        max_updates=step.eval_every * step.max_evaluations,
        select_by="dev/f1_abusive",
        patience=step.patience,
    )
    ids = task.token_ids()
    with only_rows(model.encoder.stock, ids):
        outcome = train(accelerator, model, task, schedule, checkpoints)
        if weights_file:  # The other embedding rows are still those of `start`.
            save_file(weights_of(model) | {_ROWS: torch.as_tensor(ids)}, weights_file)
    return model, outcome


def load_finetuned(step: Finetune, start: Path, weights_file: Path) -> Classifier:
    model = new_classifier(step, start)
    weights = load_file(weights_file)
    with only_rows(model.encoder.stock, weights[_ROWS].numpy()):
        load_weights(model, weights)
    return model


@torch.no_grad()
def predict(model: nn.Module, tokens: Tokens) -> NDArray[np.float32]:
    """Each text's probability of being abusive."""
    model.eval()
    batches = list(evaluation_batches(tokens, on_gpu=next(model.parameters()).is_cuda))
    logits = torch.cat([model(Pack.of([tokens[text] for text in batch])) for batch in batches])
    probabilities = np.empty(len(tokens), dtype=np.float32)
    probabilities[np.concatenate(batches)] = logits.softmax(dim=1)[:, 1].cpu().numpy()
    return probabilities
