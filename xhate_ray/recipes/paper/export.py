"""Export a fine-tuned encoder, as a stock classifier of transformers where that can be done."""

import copy
from typing import Any

import torch
import transformers
from torch import nn

from xhate_ray.models.classifier import Classifier
from xhate_ray.models.pack import Pack
from xhate_ray.models.writing import save_model, save_tensors
from xhate_ray.predicting.manifest import HEAD_WEIGHTS
from xhate_ray.predicting.networks import FinetunedNetwork
from xhate_ray.predicting.with_torch import head_of
from xhate_ray.recipes.paper.finetuning import load_finetuned
from xhate_ray.recipes.paper.steps import Finetune
from xhate_ray.recipes.parts import Member, Written
from xhate_ray.steps.candidate import LINEAR
from xhate_ray.training.batches import tokenise

_CHECKED_TEXTS = ("Have a nice day.", "You are an idiot, and nobody here wants to hear from you!")

_WITH_PIPELINE = """
```python
from transformers import pipeline

classify = pipeline("text-classification", model="{folder}")
classify("Have a nice day.", truncation=True)
```

This stock head imitates one linear layer through very small and very large weights. Make a new head
before training the model further.
"""

_ONE_MEMBER = """
`pipeline` runs one model at threshold 0.5. It knows nothing of an ensemble, or of `policy.toml`.
"""

_WITH_ENCODER = """
`AutoModel` loads the encoder. The logits are `head.1.weight` and `head.1.bias` of
`head.safetensors`, applied to the first token's last hidden state.
"""


def export(step: Finetune, member: Member) -> Written:
    model = load_finetuned(step, member.start, member.weights)
    stock, usage = None, ""
    if step.head == LINEAR:
        pack = Pack.of(tokenise(member.start, _CHECKED_TEXTS, step.max_tokens))
        stock = as_stock_classifier(model, pack)
        usage = _WITH_PIPELINE if stock else _WITH_ENCODER
    if stock and not member.decides_alone:
        usage += _ONE_MEMBER
    save_model(stock or model.encoder.stock, member.target)
    save_tensors(head_of(model).state_dict(), member.target / HEAD_WEIGHTS)
    return Written(FinetunedNetwork, usage=usage)


_SCALE = 2**-8  # Any smaller, and the weights would lose digits in float16.
_LABELS = ("not abusive", "abusive")


@torch.no_grad()
def as_stock_classifier(model: Classifier, probe: Pack) -> Any | None:
    """Convert the model, or return None if the result gives other probabilities for `probe`.

    A stock head has two linear layers with tanh, ReLU or GELU between them. For each of those,
    f(x) - f(-x) is proportional to x while x is small. So two hidden units carry our logit, scaled
    far down, and the second layer scales it up again. A probability moves by less than 1e-5.
    """
    encoder = model.eval().encoder.stock
    config = copy.deepcopy(encoder.config)
    if type(config) not in transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING:
        return None
    config.id2label = dict(enumerate(_LABELS))
    config.label2id = {label: index for index, label in enumerate(_LABELS)}
    config.problem_type = "single_label_classification"
    stock = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    stock.base_model.load_state_dict(encoder.state_dict(), strict=False)
    trained = {f"{stock.base_model_prefix}.{name}" for name, _ in encoder.named_modules()}
    head = [m for n, m in stock.named_modules() if isinstance(m, nn.Linear) and n not in trained]
    if len(head) != 2 or any(layer.bias is None for layer in head):
        return None
    hidden, output = head
    signs = torch.tensor([-1.0, 1.0])
    for ours, theirs in zip(model.head.parameters(), hidden.parameters(), strict=True):
        theirs.zero_()[:2] = torch.stack([ours[0] - ours[1], ours[1] - ours[0]]) * _SCALE
    output.bias.zero_()
    ids, real = map(torch.as_tensor, probe.padded(model.encoder.pad_id))
    expected = model(probe).softmax(dim=1)
    for slope in (2, 1):  # The slope of f(x) - f(-x) is 2 for tanh, and 1 for ReLU and GELU.
        output.weight.zero_()[:, :2] = torch.outer(signs, signs) / (2 * slope * _SCALE)
        logits = stock(input_ids=ids, attention_mask=real.long()).logits
        if torch.allclose(logits.log_softmax(dim=1), expected.log(), rtol=2e-3, atol=1e-5):
            return stock
    return None
