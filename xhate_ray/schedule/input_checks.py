"""Refuse inputs that do not fit each other, or the experiment's settings."""

from collections.abc import Iterable

from xhate_ray.data.benchmark import AdaptSet, LabelledTexts, Warn
from xhate_ray.data.learnt import LearntSet, ScoredSet, overlap_notes
from xhate_ray.data.repeats import bare
from xhate_ray.data.splits import without_repeats
from xhate_ray.errors import XhateError
from xhate_ray.pretrained import Pretrained
from xhate_ray.spec.experiment import Experiment
from xhate_ray.steps.few_shot import FOLDS


def check_translation(name: str, translation: LabelledTexts, original: LabelledTexts) -> None:
    if len(translation.labels) != len(original.labels):
        counts = f"{len(translation.labels):,} rows and its original {len(original.labels):,}"
        raise XhateError(f"{name} has {counts}. A translation must match row for row.")
    for row, labels in enumerate(zip(translation.labels, original.labels, strict=True), start=1):
        if labels[0] != labels[1]:
            raise XhateError(f"{name}, row {row}: the label differs from its original's.")


def check_adapt_set(
    adapt: AdaptSet, data: LabelledTexts, shots: Iterable[int | str], warn: Warn
) -> None:
    place, size = _place(adapt), len(data.labels)
    if len(set(data.labels)) < 2:
        raise XhateError(f"{place}: every text has the label {data.labels[0]}. It needs both.")
    if len(without_repeats(data, bare).labels) < FOLDS:
        raise XhateError(f"{place} needs at least {FOLDS} different texts.")
    if too_many := [n for n in shots if isinstance(n, int) and n > size]:
        warn(f"{place} has {size:,} labels, which take the place of {too_many[0]:,} shots.")


def check_adapt_overlap(adapt: AdaptSet, test: ScoredSet, learnt: LearntSet, warn: Warn) -> None:
    """Refuse an adapt file that holds most of a test set, and warn of one that holds some."""
    shared = test.rows_in(learnt).sum()
    if 2 * shared > len(test.texts):
        way_out = "Take those texts out of one of the two."
        if test.name == adapt.test.name:
            way_out += " Or leave out `test` to cross-validate."
        raise XhateError(
            f"{_place(adapt)} holds {shared:,} of the {len(test.texts):,} texts of {test.name}, so "
            f"a model would be tested on what it has learnt. {way_out}"
        )
    for line in overlap_notes([(test, learnt)]):
        warn(line)


def _place(adapt: AdaptSet) -> str:
    return f'the adapt file of "{adapt.domain}" in {adapt.language}'


def check_model_fits(name: str, model: Pretrained, experiment: Experiment, adapted: bool) -> None:
    """Refuse a model that the settings do not fit. `adapted` says whether it has an MLM run."""
    experiment.make_recipe().check_model(name, model)
    limit = model.max_tokens
    settings = ("max_tokens", "mlm_max_tokens") if adapted else ("max_tokens",)
    for setting in settings:
        if limit and getattr(experiment, setting) > limit:
            option = "--" + setting.replace("_", "-")
            raise XhateError(f"model {name} reads at most {limit} tokens. Pass {option} {limit}.")
