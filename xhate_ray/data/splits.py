"""Which texts a fine-tune trains on, and which it is evaluated on.

Texts are shuffled by a hash of their own, so a split is the same for every head, model and seed,
in any order of rows and under any version of NumPy. Near duplicates never lie on both sides.

A step's `split` names its rules, since its stored dev predictions belong to those very texts.
Split 1 knew only exact repeats, and always held out a tenth. Split 2 knew no near duplicates.
"""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from xhate_ray.data import samples
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.joining import balanced_join
from xhate_ray.data.repeats import Spelling, bare, normalised
from xhate_ray.steps.candidate import TEXTS_PER_DEV_TEXT, Candidate, Sampling
from xhate_ray.steps.set_names import SetName

NEWEST_SPLIT = 3
DEV_SHARE, LARGEST_DEV_SHARE = 10, 3  # A dev set that is split off gets one in this many texts.
WANTED_OF_A_CLASS, FEWEST_OF_A_CLASS = 10, 5  # These count its distinct texts of each class.
_SEED = b"1"

Read = Callable[..., LabelledTexts]
"""A function that reads the named sets, and joins them into one."""


def spelling_of(split: int) -> Spelling:
    """Return the form in which texts that must stay on one side are equal."""
    return cache(bare) if keeps_near_duplicates_together(split) else normalised


def keeps_near_duplicates_together(split: int) -> bool:
    return split >= 3


def train_and_dev(step: Candidate, read: Read) -> tuple[LabelledTexts, LabelledTexts]:
    if not step.source_texts:
        return _concatenated(step, read)
    sources = {}
    for part in step.train_data:
        name = SetName(part.name)
        dev_data = tuple(dev for dev in step.dev_data if dev.name == name.with_part("dev"))
        alone = replace(step, train_data=(part,), dev_data=dev_data)
        sources[name.domain] = _concatenated(alone, read)
    spelling = spelling_of(step.split)
    return balanced_join(sources, step.texts_of_source, step.dev_texts_of_a_source, spelling)


def _concatenated(step: Candidate, read: Read) -> tuple[LabelledTexts, LabelledTexts]:
    if step.samplings:
        return _of_samplings(step.samplings, read, spelling_of(step.split))
    train, dev = [part.name for part in step.train_data], [part.name for part in step.dev_data]
    spelling: Spelling = str if step.split == 1 else spelling_of(step.split)
    if step.folds:
        distinct = without_repeats(read(*train, *dev), str if step.split == 1 else normalised)
        return hold_out(distinct, step.folds, step.fold, spelling)
    without_dev = [name for name in train if SetName(name).with_part("dev") not in dev]
    divided = read(*without_dev)
    whole = read(*(name for name in train if name not in without_dev))
    if step.split == 1:
        kept, held = hold_out(divided, DEV_SHARE, 1, spelling)
    else:
        kept, held = _split_off_dev(divided, whole, spelling)
    return LabelledTexts.joined([whole, kept]), LabelledTexts.joined([read(*dev), held])


def sampled(part: Sampling, read: Read) -> tuple[LabelledTexts, LabelledTexts]:
    """Return the texts that are used for training or testing, and those for dev."""
    train = dev = LabelledTexts((), ())
    if part.use == "all":
        return read(part.data.name), dev
    if part.use == "train":
        train = read(part.data.name)
    elif part.use == "dev":
        dev = read(part.data.name)
    else:
        train, dev = _split_off_dev(read(part.data.name), train, spelling_of(part.split))
    dev = samples.for_dev(dev, part.max_texts // TEXTS_PER_DEV_TEXT)
    return samples.balanced(train, part.max_texts), dev


def _of_samplings(
    parts: list[Sampling], read: Read, spelling: Spelling
) -> tuple[LabelledTexts, LabelledTexts]:
    """Return training and dev texts. Each file is sampled alone, so joined sets reuse vectors."""
    trains, devs = zip(*(sampled(part, read) for part in parts), strict=True)
    split_off = (dev for part, dev in zip(parts, devs, strict=True) if part.use != "dev")
    held = {spelling(text) for dev in split_off for text in dev.texts}
    train = LabelledTexts.joined([*trains]).where(lambda text: spelling(text) not in held)
    return train, LabelledTexts.joined([*devs])


def is_split(step: Candidate) -> bool:
    """Return whether some of the step's dev texts are taken from its training data."""
    return bool(step.folds) or len(step.dev_data) < len(step.train_data)


def why_dev_cannot_choose(step: Candidate, read: Read) -> str | None:
    """Return an error message if the dev set has too few texts of a class to choose a model by."""
    train, dev = train_and_dev(step, read)
    held = Counter(without_repeats(dev).labels)
    rare = min((1, 0), key=held.__getitem__)
    if held[rare] >= FEWEST_OF_A_CLASS:
        return None
    total = without_repeats(LabelledTexts.joined([train, dev])).labels.count(rare)
    kind = "abusive" if rare else "harmless"
    part = f"fold {step.fold}" if step.folds else "a dev set that is split off"
    way_out = "fewer --folds" if step.folds > 2 else "a dev file of its own"
    needed = FEWEST_OF_A_CLASS * (step.folds or LARGEST_DEV_SHARE)
    return (
        f"{step.train} has too few {kind} texts to choose a model by: {total:,} without repeats, "
        f"of which {part} holds {held[rare]} and needs {FEWEST_OF_A_CLASS}. "
        f"Give it at least {needed}, or {way_out}."
    )


def hold_out(
    data: LabelledTexts, folds: int, fold: int, spelling: Spelling = normalised
) -> tuple[LabelledTexts, LabelledTexts]:
    """Return the texts outside and inside one of the stratified folds, counted from 1."""
    return _divided(data, set(_shuffled(data, spelling)[fold - 1 :: folds]), spelling)


def without_repeats(data: LabelledTexts, spelling: Spelling = normalised) -> LabelledTexts:
    """Keep only the first row of each repeated text."""
    first: dict[str, int] = {}
    for row, text in enumerate(data.texts):
        first.setdefault(spelling(text), row)
    return replace(data.rows([*first.values()]), groups={})


def _split_off_dev(
    data: LabelledTexts, other_training: LabelledTexts, spelling: Spelling
) -> tuple[LabelledTexts, LabelledTexts]:
    """Return training and dev texts. Dev gets a tenth, or up to a third if a class is rare."""
    if not data.texts:
        return data, data
    trained_on = set(map(spelling, other_training.texts))
    free = data.where(lambda text: spelling(text) not in trained_on)
    counts = Counter(without_repeats(free, spelling).labels)
    share = min(counts[0], counts[1]) // WANTED_OF_A_CLASS
    share = max(LARGEST_DEV_SHARE, min(share, DEV_SHARE))
    return _divided(data, set(_shuffled(free, spelling)[::share]), spelling)


def _shuffled(data: LabelledTexts, spelling: Spelling) -> list[str]:
    """Return the distinct texts, normalised by `spelling` and shuffled within each class."""
    places: dict[str, tuple[int, bytes]] = {}
    for text, label in zip(data.texts, data.labels, strict=True):
        same, rank = spelling(text), hashlib.blake2b(text.encode(), key=_SEED).digest()
        first_label, lowest = places.get(same, (label, rank))
        places[same] = first_label, min(lowest, rank)
    return sorted(places, key=places.__getitem__)


def _divided(
    data: LabelledTexts, held: set[str], spelling: Spelling
) -> tuple[LabelledTexts, LabelledTexts]:
    held_texts = {text for text in data.texts if spelling(text) in held}
    return data.where(lambda text: text not in held_texts), data.where(held_texts.__contains__)
