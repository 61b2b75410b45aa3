"""Export a fine-tuned encoder, as a stock classifier of transformers where that can be done."""

from xhate_ray.models.pack import Pack
from xhate_ray.models.writing import save_model, save_tensors
from xhate_ray.predicting.manifest import HEAD_WEIGHTS
from xhate_ray.predicting.networks import FinetunedNetwork
from xhate_ray.predicting.with_torch import head_of
from xhate_ray.recipes.paper.finetuning import load_finetuned
from xhate_ray.recipes.paper.steps import Finetune
from xhate_ray.recipes.paper.stock_classifier import as_stock_classifier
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
