"""An exported model's README: what it is, what it scored, and where it should not be trusted."""

from statistics import fmean

from xhate_ray.data.health import overlaps
from xhate_ray.export.manifest import Manifest
from xhate_ray.metrics import METRICS
from xhate_ray.plans import Group
from xhate_ray.report import formats
from xhate_ray.report.entries import score_with_margin
from xhate_ray.report.results import METRIC_NAMES, Results, scored
from xhate_ray.report.table import ALWAYS_ABUSIVE, Entry, Table, number
from xhate_ray.steps import LINEAR, Finetune

_WITH_XHATE = "```sh\nxhate predict THIS_FOLDER texts.csv\n```\n"
_WITH_PIPELINE = """
```python
from transformers import pipeline

classify = pipeline("text-classification", model="{folder}")
classify("Have a nice day.", truncation=True)
```

This stock head imitates one linear layer through very small and very large weights. Make a new head
before training the model further.
"""
_WITH_ENCODER = """
`AutoModel` loads the encoder. The logits are `head.1.weight` and `head.1.bias` of
`head.safetensors`, applied to the first token's last hidden state.
"""


def model_card(
    results: Results, group: Group, steps: list[Finetune], manifest: Manifest, is_stock: bool
) -> str:
    step, train = steps[0], group.train
    adapted = f", adapted by MLM ({group.mlm}, {group.mlm_language})" * bool(group.parent)
    about = [
        f"A binary classifier of abusive language, made with xhate-ray from {group.model} at "
        f"revision {step.model.version[:12]}{adapted}, with the {group.head} head. "
        + f"It is an ensemble of {step.folds} folds. "
        * bool(step.folds)
        + f"It was trained on {train.name} ({', '.join(train.languages)}) with learning rate "
        f"{step.lr:g}, dropout {step.dropout:g}, batch size {step.batch_size}, seed {step.seed}.",
        f"It was chosen on dev, where its {METRIC_NAMES[step.metric]} is "
        f"{number(fmean(results.dev[one.key] for one in steps))}. A text counts as abusive from a "
        f"probability of {manifest.threshold}.",
    ]
    table, weak = _scores(results, group, step.seed)
    limits = [
        train.note,
        f"It does not beat always answering abusive on: {', '.join(weak)}." * bool(weak),
        "Nothing is known of domains and languages that are not listed above, and scores usually "
        "fall outside the training data's.",
        "Abusive means what it meant to those who labelled the training data. The model was not "
        "tested for bias against groups or dialects. Let a person review what it flags.",
        f"It reads only a text's first {manifest.max_tokens} tokens. Its probabilities are not "
        "calibrated.",
        "The licences of the base model and of the training data apply.",
        *overlaps([(train, group.tests)], results.texts),
    ]
    usage = _WITH_XHATE
    if is_stock:
        usage += _WITH_PIPELINE.format(folder="THIS_FOLDER" + "/fold1" * bool(step.folds))
    elif group.head == LINEAR:
        usage += _WITH_ENCODER
    bullets = "".join(f"- {formats.markdown_text(line)}\n" for line in limits if line)
    top = formats.markdown(group.label, about, [table])
    return f"{top}\n## Limits\n\n{bullets}\n## Use\n\n{usage}"


def _scores(results: Results, group: Group, seed: int) -> tuple[Table, list[str]]:
    """And the test sets on which it is no better than always answering abusive."""
    entries, weak, main = [], [], results.metric
    for test in group.tests:
        if (probabilities := results.cell(group, test).seeds.get(seed)) is not None:
            found, row = scored(results.labels(test), {seed: probabilities}), test.name
            floor = results.always_abusive(test)[main].value
            entries.append(((row,), "texts", Entry(f"{len(probabilities):,}")))
            entries += [((row,), metric, score_with_margin(found[metric])) for metric in METRICS]
            entries.append(((row,), f"{ALWAYS_ABUSIVE}, {main}", Entry(number(floor))))
            weak += [row] * (found[main].value <= floor)
    note = "Of this seed alone. ± is half the width of a 95% bootstrap interval over test texts."
    return Table.of("scores", "Measured scores", ("test set",), entries, [note]), weak
