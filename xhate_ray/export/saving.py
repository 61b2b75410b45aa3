"""Write a winner as a folder that needs neither the results folder nor the base model."""

import uuid
from pathlib import Path

import numpy as np

from xhate_ray import pretrained
from xhate_ray.data.benchmark import TestSet
from xhate_ray.data.splits import train_and_dev
from xhate_ray.errors import XhateError
from xhate_ray.export.card import model_card
from xhate_ray.export.manifest import FORMAT, HEAD_WEIGHTS, MANIFEST, Manifest
from xhate_ray.export.predicting import head_of, load_member
from xhate_ray.files.staging import Staging
from xhate_ray.models.loading import load_tokenizer
from xhate_ray.models.pack import Pack
from xhate_ray.models.stock_classifier import as_stock_classifier
from xhate_ray.models.writing import save_model, save_tensors, save_tokenizer
from xhate_ray.planning.plans import Group
from xhate_ray.report.predictions import Predictions
from xhate_ray.report.results import Results
from xhate_ray.steps.finetune import LINEAR, Finetune
from xhate_ray.store.folder import DEV, write_json
from xhate_ray.training.batches import tokenise
from xhate_ray.training.finetune import load_finetuned, predict

_CHECKED_TEXTS, _PROBE_TEXTS = 32, 4
_ROUNDING_AT_MOST = 0.05  # On average. The stored probabilities may come from bf16.


def save(results: Results, group: Group, steps: list[Finetune], target: Path) -> float:
    """Return how far its probabilities of some dev texts are from the stored ones, at most."""
    predictions = results.predictions(group, steps)
    tests = [test for test in group.tests if set(steps) <= set(results.cell(group, test).steps)]
    manifest = _manifest(predictions, tests)
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = Staging(target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}"), target)
    try:
        with staging.publishing() as scratch:
            members = list(zip(steps, manifest.members(scratch), strict=True))
            are_stock = [_save_member(results, step, member) for step, member in members]
            gaps = np.concatenate([_gaps(results, step, member) for step, member in members])
            write_json(scratch / MANIFEST, manifest)
            card = model_card(results, predictions, tests, manifest, all(are_stock))
            (scratch / "README.md").write_text(card, encoding="utf-8")
    finally:
        staging.clear()
    return float(gaps.max())


def _manifest(predictions: Predictions, tests: list[TestSet]) -> Manifest:
    """A language's threshold is set on all its test sets together: new texts name no domain."""
    step, group, by_language = predictions.steps[0], predictions.group, {}
    if group.threshold_rule.flag_rates:
        by_language = dict.fromkeys(group.train.languages, predictions.general_threshold)
        for language in dict.fromkeys(test.language for test in tests):
            by_language[language] = predictions.threshold(
                *(t for t in tests if t.language == language)
            )
    seeds = tuple(dict.fromkeys(step.seed for step in predictions.steps))
    return Manifest(
        FORMAT,
        step.head,
        predictions.general_threshold,
        step.max_tokens,
        step.folds,
        seeds=seeds if len(seeds) > 1 else (),
        language_thresholds=by_language,
        dev_flag_rate=predictions.rate_on_dev,
    )


def _save_member(results: Results, step: Finetune, target: Path) -> bool:
    """Return whether it is a stock classifier, rather than an encoder."""
    folder, pinned = results.folder, results.folder.pins().models[step.model.name]
    if step.parent:
        start = folder.adapted_model(step.parent)
    else:
        start = pretrained.fetch(pinned.location, pinned.revision)
        if pretrained.inspect(pinned.location, start).revision != pinned.revision:
            raise XhateError(f"the model {start} has changed since it was fine-tuned. Restore it.")
    model = load_finetuned(step, start, folder.weights(step))
    probe = Pack.of(tokenise(start, _dev_texts(results, step)[:_PROBE_TEXTS], step.max_tokens))
    stock = as_stock_classifier(model, probe) if step.head == LINEAR else None
    save_model(stock or model.encoder.stock, target)
    save_tensors(head_of(model).state_dict(), target / HEAD_WEIGHTS)
    _save_tokenizer(start, target, step.max_tokens, model.encoder.pad_id)
    return stock is not None


def _save_tokenizer(start: Path, target: Path, max_tokens: int, pad_id: int) -> None:
    """With it, plain transformers gives the model just what training gave it."""
    tokenizer = load_tokenizer(start)
    save_tokenizer(
        start,
        target,
        model_max_length=max_tokens,
        model_input_names=["input_ids", "attention_mask"],
        pad_token=tokenizer.pad_token or tokenizer.convert_ids_to_tokens(pad_id),
    )


def _gaps(results: Results, step: Finetune, member: Path) -> np.ndarray:
    tokens = tokenise(member, _dev_texts(results, step), step.max_tokens)
    found = predict(load_member(member, step.head), tokens)
    gaps: np.ndarray = abs(found - results.folder.probabilities(step, DEV)[: len(found)])
    if not gaps.mean() <= _ROUNDING_AT_MOST:
        raise XhateError(
            f"{results.folder.weights(step)} does not give the predictions that are stored beside "
            "it, so it or the model that it started from is damaged. Restore them from a copy."
        )
    return gaps


def _dev_texts(results: Results, step: Finetune) -> tuple[str, ...]:
    return train_and_dev(step, results.texts)[1].texts[:_CHECKED_TEXTS]
