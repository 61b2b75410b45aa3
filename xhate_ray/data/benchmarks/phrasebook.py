"""Sentences in many languages, put together from phrases that a language model wrote and labelled.

They teach what most public sets leave out: naming a group, or defending it, is no abuse. Each group
and each way of writing occurs in both classes, so that neither gives a label away.
A results folder refuses a training set that has changed, so released phrases must stay as they are.
"""

import itertools
import tomllib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from xhate_ray.data.benchmark import Benchmark, LabelledTexts, TrainSet, Warn
from xhate_ray.steps.set_names import MIXED

PHRASEBOOK = "phrasebook"
FOLDER = Path(__file__).with_name("phrases")

_GROUPS_AN_ATTACK, _GROUPS_A_MENTION, _QUOTES_A_FRAME = 7, 4, 3  # These balance the classes.
_EVAL_EVERY = 100
_ABOUT = "short sentences in many languages: hate against groups, and harmless near misses"
_CREDIT = "It comes with xhate-ray, and is model-written and model-labelled."


@dataclass(frozen=True)
class Phrases:
    """One language's phrases. A frame has {} where another phrase goes."""

    groups: list[str]
    hateful: list[str]
    """These frames attack a group."""
    fair: list[str]
    """These frames mention or defend a group, often in the words of an attack."""
    rebuttals: list[str]
    """These frames quote a hateful sentence and condemn it."""
    endorsements: list[str]
    """These frames quote one and agree, so that quotation marks alone excuse nothing."""
    selves: list[str]
    """In these sentences, people say who they or their relatives are."""
    remarks: list[str]
    """These are harmless, though many complain or contradict."""

    def abusive(self) -> Iterator[str]:
        yield from self._hate
        yield from _filled(self.endorsements, self._hate[::5], _QUOTES_A_FRAME)

    def harmless(self) -> Iterator[str]:
        yield from _filled(self.fair, self.groups, _GROUPS_A_MENTION)
        yield from _filled(self.rebuttals, self._hate[::5], _QUOTES_A_FRAME)
        yield from self.selves * 2  # Each is written in two ways.
        yield from self.remarks

    @property
    def _hate(self) -> list[str]:
        return [*_filled(self.hateful, self.groups, _GROUPS_AN_ATTACK)]


def _filled(frames: Sequence[str], phrases: Sequence[str], times: int) -> Iterator[str]:
    in_turn = itertools.cycle(phrases)
    return (frame.format(next(in_turn)) for frame in frames for _ in range(times))


def _written(sentences: Iterator[str]) -> Iterator[str]:
    """Vary the first letter and the last mark, as people do."""
    endings = itertools.cycle((".", "", "!", ".", "", ".", ""))
    for sentence, ending in zip(sentences, endings, strict=False):
        yield sentence[0].upper() + sentence[1:] + ending if ending else sentence


@cache
def phrases() -> dict[str, Phrases]:
    files = sorted(FOLDER.glob("*.toml"))
    return {file.stem: Phrases(**tomllib.loads(file.read_text(encoding="utf-8"))) for file in files}


def _languages() -> tuple[str, ...]:
    """Return the languages' codes. A file's name may add a script, as in hi-Latn."""
    return tuple(sorted({file.stem.partition("-")[0] for file in FOLDER.glob("*.toml")}))


@dataclass(frozen=True)
class _Sentences:
    downloads: bool = False

    def why_absent(self) -> None:
        return None

    def read(self, warn: Warn) -> LabelledTexts:
        labels: dict[str, int] = {}
        for language in phrases().values():
            labels |= dict.fromkeys(_written(language.harmless()), 0)
            labels |= dict.fromkeys(_written(language.abusive()), 1)
        return LabelledTexts(tuple(labels), tuple(labels.values()))


def benchmark(without: Collection[str] = ()) -> Benchmark:
    if PHRASEBOOK in without:
        return Benchmark((), (), {})
    train = TrainSet.of_domain(PHRASEBOOK, MIXED, _EVAL_EVERY)
    return Benchmark(
        (replace(train, dev_parts=(), metric="f1_macro"),),
        (),
        dict.fromkeys(train.train_parts, _Sentences()),
        descriptions={PHRASEBOOK: _ABOUT},
        credits={PHRASEBOOK: _CREDIT},
        languages={PHRASEBOOK: _languages()},
        written_for={PHRASEBOOK: "hatecheck"},
    )
