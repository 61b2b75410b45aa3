"""An exported model's README: what it is, what it scored, and where it should not be trusted."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from xhate_ray.data.benchmark import TestSet
from xhate_ray.export.dev_check import check_on_dev
from xhate_ray.export.manifest import Manifest
from xhate_ray.planning.plans import PAPER
from xhate_ray.report import formats
from xhate_ray.report.caveats import ingredients
from xhate_ray.report.entries import score_with_margin
from xhate_ray.report.one_class import RATES_NOTE, rate, rate_entry, rate_name
from xhate_ray.report.predictions import Predictions
from xhate_ray.report.results import METRIC_NAMES, Results, scored
from xhate_ray.report.seen_texts import SeenTexts
from xhate_ray.report.table import ALWAYS_ABUSIVE, Entry, ReportTable, number
from xhate_ray.scoring.metrics import METRICS
from xhate_ray.scoring.threshold_rule import ThresholdRule
from xhate_ray.steps.finetune import LINEAR, Finetune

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
_ONE_MEMBER = """
`pipeline` runs one model at threshold 0.5. It knows nothing of an ensemble, or of `xhate.json`.
"""
_WITH_ENCODER = """
`AutoModel` loads the encoder. The logits are `head.1.weight` and `head.1.bias` of
`head.safetensors`, applied to the first token's last hidden state.
"""


def model_card(
    results: Results,
    predictions: Predictions,
    tests: list[TestSet],
    manifest: Manifest,
    is_stock: bool,
) -> str:
    group, step = predictions.group, predictions.steps[0]
    train, dev = group.train, fmean(results.dev[one.key] for one in predictions.steps)
    adapted = f", adapted by MLM ({group.mlm}, {group.mlm_language})" if group.parent else ""
    folds = f"It is an ensemble of {step.folds} folds. " if step.folds else ""
    has_members = len(predictions.steps) > 1
    about = [
        f"A binary classifier of abusive language, made with xhate-ray from {group.model} at "
        f"revision {step.model.version[:12]}{adapted}, with the {group.head} head. "
        f"{folds}It was trained on {train.name} ({', '.join(train.languages)}) with learning rate "
        f"{step.lr:g}, dropout {step.dropout:g}, batch size {step.batch_size}, "
        f"{named_seeds(predictions.steps)}.",
        f"It was chosen on dev, where its {METRIC_NAMES[step.metric]} is {number(dev)} at "
        f"threshold 0.5{', on average over its members' if has_members else ''}. "
        f"A text counts as abusive from a probability of {manifest.threshold:.3g}.",
    ]
    check = check_on_dev(predictions)
    if check.passed:
        about.append(f"It beats the trivial answer: {check}.")
    else:
        warning = f"It was exported with --force, and does not beat the trivial answer: {check}."
        about.insert(0, warning)
    if group.recipe != PAPER:
        about.append(f"In its recipe, {group.recipe}, {'; '.join(ingredients(group))}.")
    table, weak = _scores(results, predictions, tests, manifest)
    limits = [
        train.note,
        f"It does not beat always answering abusive on: {', '.join(weak)}." if weak else "",
        "Nothing is known of domains and languages that are not listed above, and scores usually "
        "fall outside the training data's.",
        "Abusive means what it meant to those who labelled the training data. The model was not "
        "tested for bias against groups or dialects. Let a person review what it flags.",
        f"It was trained and scored on each text's first {manifest.max_tokens} tokens. xhate "
        "predict reads all of a longer text, in windows, which other programs do not. Its "
        "probabilities are not calibrated.",
        "A language's threshold was set on its unlabelled test texts, and fits only texts with "
        "as much abuse. The command xhate calibrate sets it on your own."
        if manifest.language_thresholds
        else "",
        "The licences of the base model and of the training data apply.",
        *SeenTexts(results).notes([group]),
    ]
    usage = _WITH_XHATE
    if is_stock:
        usage += _WITH_PIPELINE.format(folder=manifest.members(Path("THIS_FOLDER"))[0])
        if has_members or group.threshold_rule != ThresholdRule():
            usage += _ONE_MEMBER
    elif group.head == LINEAR:
        usage += _WITH_ENCODER
    bullets = "".join(f"- {formats.markdown_text(line)}\n" for line in limits if line)
    top = formats.markdown(group.label, about, [table])
    return f"{top}\n## Limits\n\n{bullets}\n## Use\n\n{usage}"


def named_seeds(steps: Sequence[Finetune]) -> str:
    seeds = dict.fromkeys(str(step.seed) for step in steps)
    return f"{'seeds' if len(seeds) > 1 else 'seed'} {', '.join(seeds)}"


def _scores(
    results: Results, predictions: Predictions, tests: list[TestSet], manifest: Manifest
) -> tuple[ReportTable, list[str]]:
    """And the test sets on which it is no better than always answering abusive."""
    entries, weak, main = [], [], results.metric
    for test in tests:
        labels, row = results.labels(test), (test.name,)
        threshold = manifest.language_thresholds.get(test.language, manifest.threshold)
        probabilities = predictions.probabilities(test)
        entries.append((row, "texts", Entry(f"{len(labels):,}")))
        if manifest.language_thresholds:
            entries.append((row, "threshold", Entry(f"{threshold:.3g}")))
        if metric := rate_name(results, test):
            score = rate(labels, [probabilities], [threshold])[metric]
            entries.append((row, metric, rate_entry(score)))
            continue
        found = scored(labels, {0: probabilities}, [threshold])
        floor = results.always_abusive(test)[main].value
        entries += [(row, metric, score_with_margin(found[metric])) for metric in METRICS]
        entries.append((row, f"{ALWAYS_ABUSIVE}, {main}", Entry(number(floor))))
        if found[main].value <= floor:
            weak.append(test.name)
    note = "Of this export alone. ± is half the width of a 95% bootstrap interval over test texts."
    notes = [note, RATES_NOTE] if any(rate_name(results, test) for test in tests) else [note]
    return ReportTable.of("scores", "Measured scores", ("test set",), entries, notes), weak
