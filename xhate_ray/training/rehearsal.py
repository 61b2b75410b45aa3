"""Train a tiny random encoder on this process's device, to learn whether the device works.

A card can be counted and still fail at its first kernel, or compute nonsense.
"""

from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from xhate_ray.errors import XhateError
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.encoder import Encoder
from xhate_ray.steps import GpuPath, Precision
from xhate_ray.training import loop
from xhate_ray.training.checkpoint import Checkpoints
from xhate_ray.training.classification import Classification, Examples
from xhate_ray.training.hardware import Hardware, accelerate
from xhate_ray.training.inference import predict
from xhate_ray.training.replay import replays_for

_WORDS, _TEXTS, _UPDATES = 64, 16, 6
_GAP_AT_MOST = {"fp32": 0.02, "bf16": 0.1}  # The updates move a probability by about 0.3.


def rehearse(gpu: bool, precision: Precision = "auto", gpu_path: GpuPath = "standard") -> None:
    """Raise if the device fails, or if its numbers are far from the CPU's in fp32."""
    if gpu and not torch.cuda.is_available():
        raise XhateError(f"torch {torch.__version__} can use no GPU.")
    hardware = Hardware(gpu)
    found = _losses_and_probabilities(hardware, precision, gpu_path if gpu else "standard")
    gap = abs(found - _losses_and_probabilities(Hardware(), "fp32", "standard")).max()
    if not gap <= _GAP_AT_MOST[hardware.precision(precision)]:
        raise XhateError(
            f"{hardware.describe()} computes wrongly: after {_UPDATES} updates of a tiny model "
            f"its numbers differ from the CPU's by {gap:.2g}."
        )


def _losses_and_probabilities(
    hardware: Hardware, precision: Precision, gpu_path: GpuPath
) -> NDArray[np.float64]:
    examples = _examples()
    # Every batch has the same texts, so that a graph is captured and then replayed.
    task = Classification(examples, examples, batch_size=_TEXTS, seed=1)
    schedule = loop.Schedule(seed=1, eval_every=_UPDATES // 2, max_updates=_UPDATES)
    with accelerate(hardware, precision, lambda _: None) as accelerator:
        model = _classifier()
        state = loop.start(accelerator, model, 1e-3, replays_for(model.encoder, gpu_path))
        try:
            curve = loop.train(accelerator, state, task, schedule, Checkpoints()).progress.curve
        except XhateError:  # The loop's advice on the learning rate does not apply here.
            raise XhateError(f"{hardware.describe()} computes a loss that is no number.") from None
        return np.array([*(p["train/loss"] for p in curve), *predict(model, examples.tokens)])


def _classifier() -> Classifier:
    """Build a tiny classifier without dropout, whose random draws would differ between devices."""
    config: Any = transformers.AutoConfig.for_model(
        "bert",
        vocab_size=_WORDS,
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=128,
        max_position_embeddings=64,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
        initializer_range=0.1,
    )
    torch.manual_seed(0)
    return Classifier(Encoder(transformers.BertModel(config, add_pooling_layer=False)), 0.0)


def _examples() -> Examples:
    """Make random texts whose two classes use different halves of the vocabulary."""
    rng, labels, half = np.random.default_rng(0), np.arange(_TEXTS) % 2, _WORDS // 2
    words = [rng.integers(2, half, rng.integers(3, 40)) + half * label for label in labels]
    return Examples([np.array([1, *text], dtype=np.int32) for text in words], labels)
