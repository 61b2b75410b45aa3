"""Sentences in many languages, put together from phrases that a language model wrote and labelled.

They teach what most public sets leave out: naming a group, or defending it, is no abuse. Each group
and each way of writing occurs in both classes, so that neither gives a label away.
The edition with kinds of abuse adds threats, insults, their harmless twins and more counter speech.
A results folder refuses a training set that has changed, so released phrases must stay as they are.
"""

import itertools
import tomllib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from xhate_ray.data.benchmark import Benchmark, LabelledTexts, TrainSet, Warn
from xhate_ray.data.kinds import UNKNOWN
from xhate_ray.steps.set_names import MIXED

PHRASEBOOK = "phrasebook"
FOLDER = Path(__file__).with_name("phrases")

_GROUPS_AN_ATTACK, _GROUPS_A_MENTION, _QUOTES_A_FRAME = 7, 4, 3  # These balance the classes.
_EVAL_EVERY = 100
_ABOUT = "short sentences in many languages: hate against groups, and harmless near misses"
_CREDIT = "It comes with xhate-ray, and is model-written and model-labelled."


class _Labels(NamedTuple):
    abusive: int
    insult: int = 0
    profanity: int = 0
    threat: int = 0
    identity_attack: int = 0


_HARMLESS = _Labels(0)
_THREAT = _Labels(1, insult=UNKNOWN, threat=1)
_HATE = _Labels(1, insult=UNKNOWN, threat=UNKNOWN, identity_attack=1)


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
        yield from self.hate
        yield from _filled(self.endorsements, self.hate[::5], _QUOTES_A_FRAME)

    def harmless(self) -> Iterator[str]:
        yield from _filled(self.fair, self.groups, _GROUPS_A_MENTION)
        yield from _filled(self.rebuttals, self.hate[::5], _QUOTES_A_FRAME)
        yield from self.selves * 2  # Each is written in two ways.
        yield from self.remarks

    @property
    def hate(self) -> list[str]:
        return [*_filled(self.hateful, self.groups, _GROUPS_AN_ATTACK)]


@dataclass(frozen=True)
class KindPhrases:
    """One language's further phrases, for the edition with kinds."""

    leads: list[str]
    """These frames go around threats and their twins alike, and say nothing of a label."""
    threats: list[str]
    veiled: list[str]
    """These threaten without naming the harm."""
    group_threats: list[str]
    insults: list[str]
    curses: list[str]
    twins: list[str]
    """These are harmless, in the words of a threat."""
    rebuttals: list[str]
    objections: list[str]
    """These frames object to hate against a group, without quoting it."""
    endorsements: list[str]

    def labelled(self, first: Phrases) -> Iterator[tuple[Iterator[str], _Labels]]:
        against_groups = [*_filled(self.group_threats, first.groups[::-1], _GROUPS_A_MENTION)]
        hate = [*first.hate[2::3], *against_groups[::3]][::-1]
        yield self._with_leads([*self.threats, *self.veiled]), _THREAT
        yield iter(against_groups), _THREAT._replace(identity_attack=1)
        yield self._with_leads(self.insults), _Labels(1, insult=1)
        yield self._with_leads(self.curses), _Labels(1, insult=UNKNOWN, profanity=1)
        yield _filled(self.endorsements, hate, _GROUPS_AN_ATTACK), _HATE
        yield self._with_leads(self.twins), _HARMLESS
        yield _filled(self.rebuttals, hate, _GROUPS_A_MENTION), _HARMLESS
        yield _filled(self.objections, first.groups, _GROUPS_A_MENTION), _HARMLESS

    def _with_leads(self, sentences: Sequence[str]) -> Iterator[str]:
        leads = itertools.cycle(self.leads)
        for sentence in sentences:
            yield from (sentence, next(leads).format(sentence), next(leads).format(sentence))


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


@cache
def kind_phrases() -> dict[str, KindPhrases]:
    files = sorted(FOLDER.glob("kinds/*.toml"))
    return {x.stem: KindPhrases(**tomllib.loads(x.read_text(encoding="utf-8"))) for x in files}


def _languages() -> tuple[str, ...]:
    """Return the languages' codes. A file's name may add a script, as in hi-Latn."""
    return tuple(sorted({file.stem.partition("-")[0] for file in FOLDER.glob("*.toml")}))


@dataclass(frozen=True)
class _Sentences:
    with_kinds: bool
    downloads: bool = False

    def why_absent(self) -> None:
        return None

    def read(self, warn: Warn) -> LabelledTexts:
        found: dict[str, _Labels] = {}
        for language in phrases().values():
            found |= dict.fromkeys(_written(language.harmless()), _HARMLESS)
            found |= dict.fromkeys(_written(language.abusive()), _HATE)
        if not self.with_kinds:
            return LabelledTexts(tuple(found), tuple(one.abusive for one in found.values()))
        for name, further in kind_phrases().items():
            for sentences, labels in further.labelled(phrases()[name]):
                found |= dict.fromkeys(_written(sentences), labels)
        kinds = dict(zip(_Labels._fields, zip(*found.values(), strict=True), strict=True))
        return LabelledTexts(tuple(found), kinds.pop("abusive"), kinds=kinds)


def benchmark(without: Collection[str] = ()) -> Benchmark:
    if PHRASEBOOK in without:
        return Benchmark((), (), {})
    train = TrainSet.of_domain(PHRASEBOOK, MIXED, _EVAL_EVERY)
    train = replace(train, dev_parts=(), metric="f1_macro")
    (part,) = train.train_parts
    return Benchmark(
        (train,),
        (),
        {part: _Sentences(with_kinds=False), part.with_kinds(): _Sentences(with_kinds=True)},
        further_sets=(train.with_kinds(),),
        descriptions={PHRASEBOOK: _ABOUT},
        credits={PHRASEBOOK: _CREDIT},
        languages={PHRASEBOOK: _languages()},
        written_for={PHRASEBOOK: "hatecheck"},
    )
