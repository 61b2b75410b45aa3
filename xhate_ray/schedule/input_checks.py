"""Refuse inputs that do not fit each other, or the experiment's settings."""

from collections.abc import Iterable, Sequence

from xhate_ray.data.benchmark import AdaptSet, LabelledTexts, Warn
from xhate_ray.data.kinds import FEWEST_OF_A_KIND, learnable
from xhate_ray.data.learnt import LearntSet, ScoredSet, overlap_notes
from xhate_ray.data.repeats import bare
from xhate_ray.data.splits import Read, train_and_dev, without_repeats
from xhate_ray.errors import XhateError
from xhate_ray.planning.plans import Group
from xhate_ray.pretrained import Pretrained
from xhate_ray.spec.experiment import Experiment
from xhate_ray.steps.few_shot import FOLDS
from xhate_ray.steps.set_names import SetName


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


def check_kinds(group: Group, own_sets: Sequence[SetName], read: Read, warn: Warn) -> None:
    """Refuse a kind of the user's training sets that is too rare to learn, and name other gaps."""
    if not group.recipe_class.learns_kinds:
        if any(read(part).kinds for part in group.train.train_parts):
            warn(f"The recipe {group.recipe} ignores the kinds of abuse in {group.train.name}.")
        return
    labelled = [(name, kind) for name in own_sets for kind in read(name).kinds]
    learnt = learnable(train_and_dev(group.candidates[0], read)[0].kinds) if labelled else {}
    for name, kind in labelled:
        if kind not in learnt and name.part == "train":
            raise XhateError(
                f"{name}: the kind {kind} needs {FEWEST_OF_A_KIND} training texts that have it "
                "and as many that lack it, beside those for dev. Label more, or leave it out."
            )
        if kind not in learnt:
            warn(f"{group.train.name} does not teach the kind {kind}, so it gets no score.")
