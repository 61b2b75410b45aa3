"""Our linear head as a stock `*ForSequenceClassification`, which `pipeline` and servers load.

A stock head has two linear layers with tanh, ReLU or GELU between them. For each of those,
f(x) - f(-x) is proportional to x while x is small. So two hidden units carry our logit, scaled far
down, and the second layer scales it up again. With tanh a probability moves by less than 1e-5.
"""

import copy
from typing import Any

import torch
import transformers
from torch import nn

from xhate_ray.models.classifier import Classifier
from xhate_ray.models.pack import Pack

_SCALE = 2**-8  # Any smaller, and the weights would lose digits in float16.
_LABELS = ("not abusive", "abusive")


@torch.no_grad()
def as_stock_classifier(model: Classifier, probe: Pack) -> Any | None:
    """Convert the model, or return None if the result gives other probabilities for `probe`."""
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
