"""What a recipe gains over `paper`, with the same encoder and training set.

Translations share their labels, which flatters a threshold that copies the source's flag rate. So
the gain is also given without such thresholds, and where abuse is rare in the target languages.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import fmean

import numpy as np

from xhate_ray.planning.plans import PAPER, Group
from xhate_ray.report import bootstrap
from xhate_ray.report.comparisons import comparable
from xhate_ray.report.entries import BY_RATE, BY_RATE_NOTE, PROVISIONAL
from xhate_ray.report.one_class import rate_name
from xhate_ray.report.results import ResultCell, Results
from xhate_ray.report.table import Entry, ReportTable, number, signed
from xhate_ray.scoring import thresholds
from xhate_ray.scoring.metrics import Floats, weighted_score

RARE = 0.1
MEAN = "(mean)"  # In the place of a test domain.
_NO_RATE = "no flag rate"
_MAIN, _OTHERS = "f1_macro", ("f1_abusive", "auroc")
_UNLIKE = "~"
_LEGEND = {
    BY_RATE: BY_RATE_NOTE,
    _UNLIKE: f"Marked {_UNLIKE}: seeds, grids or stopping rules differ.",
    PROVISIONAL: f"Marked {PROVISIONAL}: provisional.",
}

Scored = tuple[float, Floats]
"""A score, and its value in each resample."""


@dataclass(frozen=True)
class Gain:
    group: Group
    test: str
    languages: str
    condition: str
    metric: str
    paper: float
    score: float
    low: float
    high: float
    """The ends of the difference's interval."""
    complete: bool
    tuned_alike: bool
    reads_test_texts: bool


def recipe_gains(results: Results) -> Iterator[Gain]:
    groups = {group.identity: group for group in results.plan.groups}
    rescored = cache(partial(_rescored, results))
    for group in groups.values():
        rival = groups.get(replace(group, recipe=PAPER).identity)
        if rival is None or rival is group:
            continue
        tests = [test for test in group.tests if not rate_name(results, test)]
        pairs = [(results.cell(group, test), results.cell(rival, test)) for test in tests]
        pairs = [(a, b) for a, b in pairs if a.fits_its_mlm and a.steps and b.steps]
        for at_home in (False, True):
            by_domain = defaultdict(list)
            alike = [pair for pair in pairs if pair[0].at_home == at_home]
            for pair in alike:
                by_domain[pair[0].test.domain].append(pair)
            if len(by_domain) > 1:
                by_domain[MEAN] = alike
            for test, some in by_domain.items():
                yield from _gains(test, some, rescored)


def gain_tables(results: Results, gains: Sequence[Gain]) -> Iterator[ReportTable]:
    entries = []
    for gain in gains:
        group, difference = gain.group, signed(gain.score - gain.paper) + _marks(gain)
        system = f"{results.name_with_mlm(group)}, on {group.train.name}"
        aside = f"±{number((gain.high - gain.low) / 2)} from {number(gain.paper)}"
        if gain.metric == _MAIN:
            entries.append(((system, gain.condition), gain.test, Entry(difference, aside)))
    if entries:
        notes = [
            "Means over test sets, with half the width of a paired 95% bootstrap interval over "
            "test texts. It holds the trained models and their thresholds fixed.",
            f"At {RARE:.0%} abusive, the target languages' texts are reweighted to that share, "
            "while the source's stay as they are.",
        ]
        used = "".join(map(_marks, gains))
        notes += [note for mark, note in _LEGEND.items() if mark in used]
        title = f"What a recipe gains over {PAPER}, in macro F1"
        yield ReportTable.of("recipe-gains", title, ("system", "tested in"), entries, notes)


def _marks(gain: Gain) -> str:
    marks = {
        BY_RATE: gain.reads_test_texts,
        _UNLIKE: not gain.tuned_alike,
        PROVISIONAL: not gain.complete,
    }
    return "".join(mark for mark, applies in marks.items() if applies)


def _gains(
    test: str, pairs: list[tuple[ResultCell, ResultCell]], rescored: Callable[..., Scored]
) -> Iterator[Gain]:
    cells = [cell for cell, _ in pairs]
    where = "training language" if cells[0].at_home else "target languages"
    scorers: dict[tuple[str, str], Callable[[ResultCell], Scored]] = {
        (where, metric): partial(_as_it_stands, metric) for metric in (_MAIN, *_OTHERS)
    }
    variants = {}
    if has_rate := any(cell.reads_test_texts for cell in cells):
        variants[_NO_RATE] = (False, False)
    if not cells[0].at_home:
        rare = f"{RARE:.0%} abusive"
        variants |= {rare: (True, True)} | {f"{rare}, {v}": (True, False) for v in variants}
    for name, variant in variants.items():
        scorers[f"{where}, {name}", _MAIN] = partial(rescored, *variant)
    for (condition, metric), scorer in scorers.items():
        sides = ([*map(scorer, side)] for side in zip(*pairs, strict=True))
        (score, ours), (paper, theirs) = (
            (fmean(value for value, _ in side), np.mean([draws for _, draws in side], axis=0))
            for side in sides
        )
        yield Gain(
            cells[0].group,
            test,
            " ".join(dict.fromkeys(cell.test.language for cell in cells)),
            condition,
            metric,
            paper,
            score,
            *bootstrap.interval(ours - theirs),
            complete=all(cell.complete for pair in pairs for cell in pair),
            tuned_alike=comparable(*pairs[0]),
            reads_test_texts=has_rate and not condition.endswith(_NO_RATE),
        )


def _as_it_stands(metric: str, cell: ResultCell) -> Scored:
    return cell.scores[metric].value, cell.scores[metric].resampled


def _rescored(results: Results, rare: bool, by_rate: bool, cell: ResultCell) -> Scored:
    labels = results.labels(cell.test)
    weights = np.ones(len(labels))
    if rare:  # The limit of resampling each class again and again, without its noise.
        weights = np.where(labels, RARE / labels.mean(), (1 - RARE) / (1 - labels.mean()))
    seeds, cuts = list(cell.seeds.values()), []
    for predictions, seed in zip(cell.predictions.values(), seeds, strict=True):
        if by_rate and cell.reads_test_texts:
            cuts.append(thresholds.flagging(predictions.rate(cell.test), seed, weights))
        else:
            cuts.append(predictions.general_threshold)
    value = fmean(
        weighted_score(_MAIN, labels, seed, weights[None], cut)[0]
        for seed, cut in zip(seeds, cuts, strict=True)
    )
    return value, bootstrap.resampled(_MAIN, labels, seeds, cuts, weights)
