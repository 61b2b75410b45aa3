"""Write a winner as a folder that needs neither the results folder nor the base model."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from xhate_ray import pretrained
from xhate_ray.data.learnt import write_learnt
from xhate_ray.data.splits import train_and_dev
from xhate_ray.errors import XhateError
from xhate_ray.export.agreement import Agreement, convert
from xhate_ray.export.card import model_card
from xhate_ray.export.carrying import with_policy_of
from xhate_ray.export.choice import Choice
from xhate_ray.export.measured import measured_cells, policy_of
from xhate_ray.files import write_text
from xhate_ray.files.scratch import scratch_folder
from xhate_ray.files.staging import Staging
from xhate_ray.models.loading import load_config, load_tokenizer
from xhate_ray.models.writing import save_tokenizer
from xhate_ray.predicting.exports import Export, write_profiles
from xhate_ray.predicting.manifest import (
    EXACT,
    HEAD_WEIGHTS,
    Manifest,
    Runtime,
    adapted_head_file,
    write_manifest,
)
from xhate_ray.predicting.policy_file import CARD, write_policy
from xhate_ray.predicting.predictor import Predictor, cutter_for
from xhate_ray.pretrained.model_files import weight_files
from xhate_ray.pretrained.taught import taught_languages
from xhate_ray.process import progress
from xhate_ray.reading import languages
from xhate_ray.reading.languages import Profile
from xhate_ray.recipes.parts import Member, Trainable, Written
from xhate_ray.report.scores.results import Results
from xhate_ray.steps import Step
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.set_names import DEV

_CHECKED_TEXTS = 32
_ROUNDING_AT_MOST = 0.05  # This bounds the mean gap. Stored probabilities may come from bf16.


def save(
    results: Results, choice: Choice, target: Path, runtime: Runtime = EXACT
) -> tuple[float | None, Agreement | None]:
    """Write the export. Return its largest gap to the stored probabilities, and the ONNX check."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(target.parent) as scratch, Staging(scratch, target).publishing() as staged:
        return _write(results, choice, staged, runtime)


def _write(
    results: Results, choice: Choice, target: Path, runtime: Runtime
) -> tuple[float | None, Agreement | None]:
    manifest = _manifest(results, choice)
    places = manifest.members(target)
    progress.say("Writing and checking the weights")
    for index, place in enumerate(places):
        written = _write_member(results, choice, index, place)
    exact = Export(target, replace(manifest, kind=written.network.kind), policy_of(results, choice))
    members = zip(choice.steps, choice.last_steps, places, strict=True)
    gaps = [gap for member in members for gap in _gaps(results, *member, exact)]
    for step, place in zip(choice.general_correction, places, strict=False):
        shutil.copyfile(results.folder.weights(step), place / HEAD_WEIGHTS)
    if written.takes_offsets:
        exact = _with_languages(results, choice, exact)
    agreement = convert(results, choice, exact, runtime) if runtime != EXACT else None

    export = replace(exact, manifest=replace(exact.manifest, runtime=runtime))
    if choice.thresholds_from:
        dev = results.dev_set(choice.steps[0])
        with progress.stage("Carrying the policy over"):
            export = with_policy_of(choice.thresholds_from, export, dev, choice.device)
    write_manifest(target, export.manifest)
    write_policy(target, export.policy)
    if export.detector:
        write_profiles(export)
    adapt_sets = [steps[0].adapt for steps in choice.adapted.values()]
    write_learnt(target, results.sources.learnt(choice.group, adapt_sets))

    with progress.stage("Scoring the test sets for the card"):
        cells = list(measured_cells(results, choice, export))
    usage = written.usage
    if runtime == "int8":  # It holds only what it runs, so other libraries cannot load it.
        usage = ""
        for place in places:
            for path in weight_files(place):
                path.unlink(missing_ok=True)
    write_text(target / CARD, model_card(results, choice, cells, export, usage, agreement))
    return max(gaps, default=None), agreement


def _manifest(results: Results, choice: Choice) -> Manifest:
    first, seeds = choice.steps[0], tuple(dict.fromkeys(step.seed for step in choice.steps))
    predictions = results.predictions(choice.group, choice.steps)
    return Manifest(
        first.head,
        first.max_tokens,
        folds=first.folds,
        seeds=seeds if len(seeds) > 1 else (),
        prompt=first.prompt,
        adapted={language: steps[0].shots for language, steps in choice.corrections.items()},
        low_tail=predictions.low_tail,
        dev_flag_rate=predictions.dev_flag_rate,
        dev_threshold=predictions.policy_on_dev.threshold,
        reader=first.reader.for_export(),
        kinds_of_abuse=tuple(predictions.policy_on_dev.kind_thresholds),
    )


def _write_member(results: Results, choice: Choice, index: int, target: Path) -> Written:
    step, folder = choice.steps[index], results.folder
    start = folder.adapted_model(step.parent) if step.parent else _base_model(results, step)
    target.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(start / "config.json", target / "config.json")  # The tokenizer reads it too.
    assert isinstance(step, Trainable)
    decides_alone = len(choice.steps) == 1 and choice.group.decision.is_plain
    written = step.export(
        Member(start, folder.weights(choice.last_steps[index]), target, decides_alone)
    )
    for language, steps in choice.corrections.items():
        shutil.copyfile(folder.weights(steps[index]), adapted_head_file(target, language))
    _save_tokenizer(start, target, step.max_tokens)
    return written


def _base_model(results: Results, step: Candidate) -> Path:
    pinned = results.folder.pins().models[step.model.name]
    start = pretrained.fetch(pinned.location, pinned.revision)
    if pretrained.inspect(pinned.location, start).revision != pinned.revision:
        raise XhateError(f"the model {start} has changed since the sweep used it. Restore it.")
    return start


def _save_tokenizer(start: Path, target: Path, max_tokens: int) -> None:
    """Save the tokenizer so that plain transformers gives the model the same input as training."""
    tokenizer, pad_id = load_tokenizer(start), load_config(start).pad_token_id or 0
    save_tokenizer(
        start,
        target,
        model_max_length=max_tokens,
        model_input_names=["input_ids", "attention_mask"],
        pad_token=tokenizer.pad_token or tokenizer.convert_ids_to_tokens(pad_id),
    )


def _gaps(
    results: Results, step: Candidate, last: Step, member: Path, export: Export
) -> list[float]:
    """Return how far a member, loaded anew, is from some of its stored probabilities."""
    folder = results.folder
    if last is step:
        name, texts = DEV, train_and_dev(step, results.texts)[1].texts
    elif name := min(folder.predicted(last), default=""):  # A few-shot run predicts no dev text.
        texts = results.texts(name).texts
    else:
        return []
    manifest = replace(export.manifest, folds=0, seeds=(), reader=step.reader)
    alone = Predictor(Export(member, manifest, export.policy), device="cpu")
    found = alone.own_probabilities(texts[:_CHECKED_TEXTS])
    gaps = np.abs(found - folder.probabilities(last, name)[:_CHECKED_TEXTS])
    if not gaps.mean() <= _ROUNDING_AT_MOST:
        raise XhateError(
            f"{folder.weights(last)} does not give the predictions that are stored beside "
            "it, so it or the model that it started from is damaged. Restore them from a copy."
        )
    return [float(gap) for gap in gaps]


def _with_languages(results: Results, choice: Choice, export: Export) -> Export:
    """Let the export tell languages apart, with a profile of each that it has texts of."""
    sets = choice.group.train.parts_by_language()
    manifest = replace(export.manifest, detector=languages.LIBRARY, languages=tuple(sets))
    manifest = replace(manifest, taught_languages=taught_languages(choice.group.model))
    export = replace(export, manifest=manifest)
    for test in choice.tests:
        # Only a policy that was fitted to test texts may learn a language from them.
        known = export.known_language(test.language)
        if known and choice.group.decision.reads_test_texts:
            sets.setdefault(known, []).append(test.name)
    for language, steps in choice.corrections.items():
        sets.setdefault(language, []).append(steps[0].adapt)
    cutter, profiles = cutter_for(export.folder, manifest), {}
    for language, names in sorted(sets.items()):
        distinct = list(dict.fromkeys(results.texts(*names).texts))
        texts = distinct[:: 1 + len(distinct) // languages.MOST_TEXTS]
        decides = not languages.is_named_by_library(language, texts)
        profiles[language] = Profile.of([*map(cutter.own_tokens, cutter.passages(texts))], decides)
    return replace(export, profiles=profiles)
