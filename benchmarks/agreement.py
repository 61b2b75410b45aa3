"""How far each training path strays from the plain loop: stock modules, padding, plain Adam.

What has no plain loop is compared with the CPU in float32. All of it trains a small random XLM-R
with dropout off.
"""

import copy
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional as F

from xhate_ray.models.classifier import Classifier
from xhate_ray.models.embedder import Embedder
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.heads import HEADS
from xhate_ray.models.masked_lm import MaskedLm
from xhate_ray.models.pack import Batch, Pack
from xhate_ray.reading.passages import SENTENCE, WINDOW, Passage, Passages
from xhate_ray.reading.reader import Reader
from xhate_ray.recipes.filter.model import Example, SpanClassification, SpanClassifier
from xhate_ray.steps import GpuPath, Precision
from xhate_ray.training import loop
from xhate_ray.training.classification import Classification, Examples
from xhate_ray.training.hardware import Hardware, accelerate
from xhate_ray.training.inference import predict, span_vectors
from xhate_ray.training.mlm import MaskedModelling, Masking
from xhate_ray.training.replay import replays_for

TOLERANCE = {"fp32": 1e-3, "bf16": 0.05}
OTHERS = ("pooler", "cnn", "onlstm", "filter", "quick")
_UPDATES, _LR, _WORDS = 24, 1e-4, 300  # Enough updates to replay a bucket's graph several times.


def gaps(hardware: Hardware, path: GpuPath, precision: Precision, mlm: bool) -> dict[str, float]:
    """The largest difference in a loss and, for a classifier, in a probability after training."""
    data = _examples()
    tokens = data.tokens
    masking = Masking(4, np.arange(5), np.arange(5, _WORDS))
    task = MaskedModelling(tokens, [], masking, 8, 1) if mlm else Classification(data, data, 8, 1)
    stock = _small_model()
    model = MaskedLm(stock) if mlm else Classifier(Encoder(stock.roberta), dropout=0.0)
    plain = _Plain(model)
    expected = [plain.update(task.batch(update)) for update in range(_UPDATES)]
    with accelerate(hardware, precision, print) as accelerator:
        state, sums = loop.start(accelerator, model, _LR, replays_for(model.encoder, path)), [0.0]
        for _ in range(_UPDATES):
            loop.update(accelerator, state, task, seed=1)
            sums.append(state.loss_sum.item())
        found = {"loss": float(np.abs(np.diff(sums) - expected).max())}
        if not mlm:
            pack = Pack.of(tokens)
            theirs = plain.logits(pack, pack.starts).softmax(dim=1)[:, 1].detach().cpu().numpy()
            found["probability"] = float(np.abs(predict(state.model, tokens) - theirs).max())
    return found


def gap_to_cpu(hardware: Hardware, precision: Precision, name: str) -> dict[str, float]:
    """The largest difference in what one of `OTHERS` gives for a text after training."""
    found, expected = _trained(hardware, precision, name), _trained(Hardware(), "fp32", name)
    return {"output": float(np.abs(found - expected).max())}


def _trained(hardware: Hardware, precision: Precision, name: str) -> np.ndarray:
    data, encoder = _examples(), Encoder(_small_model().roberta)
    passages = [Passage.of_sentences(np.array_split(ids, 2)) for ids in data.tokens]
    embedder = Embedder(encoder)
    task: loop.Task = Classification(data, data, 8, 1)
    model: Classifier | SpanClassifier
    if name in HEADS:
        model = Classifier(encoder, 0.0, name)
    else:
        texts = [Passages([passage], [WINDOW, SENTENCE, SENTENCE]) for passage in passages]
        examples = [Example(x, label, 0) for x, label in zip(texts, data.labels, strict=True)]
        task = SpanClassification(examples, Reader(length_discount=0.1), 8, 1, lambda _: {})
        model = SpanClassifier(embedder, 0.0, 1, 1)
    with accelerate(hardware, precision, print) as accelerator:
        state = loop.start(accelerator, model, _LR)
        for _ in range(0 if name == "quick" else 2):
            loop.update(accelerator, state, task, seed=1)
        if name in HEADS:
            return predict(state.model, data.tokens[:16])
        with accelerator.autocast():
            return np.concatenate(span_vectors(embedder, passages))


def _examples() -> Examples:
    rng = np.random.default_rng(0)
    tokens = [rng.integers(5, _WORDS, rng.integers(3, 50), dtype=np.int32) for _ in range(60)]
    return Examples(tokens, rng.integers(2, size=len(tokens)))


def _small_model() -> Any:
    torch.manual_seed(0)
    sizes: dict[str, Any] = {
        "vocab_size": _WORDS,
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 128,
        "initializer_range": 0.1,  # Large enough for attention to matter.
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
    }
    return transformers.XLMRobertaForMaskedLM(transformers.XLMRobertaConfig(**sizes))


class _Plain:
    def __init__(self, ours: Classifier | MaskedLm) -> None:
        model: Any = copy.deepcopy(ours)
        self.model = model
        self.head = model.head if isinstance(model, Classifier) else model.stock.lm_head
        self.optimizer = torch.optim.Adam(model.parameters(), lr=_LR)

    def logits(self, pack: Any, wanted: Any) -> Tensor:
        ids, real = (torch.as_tensor(part) for part in pack.padded(1))
        states = self.model.encoder.stock(input_ids=ids, attention_mask=real.long())
        logits: Tensor = self.head(states.last_hidden_state[real][wanted])
        return logits

    def update(self, batch: Batch) -> float:
        targets = torch.as_tensor(batch.targets)
        loss = F.cross_entropy(self.logits(batch.pack, batch.wanted), targets)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.item()
