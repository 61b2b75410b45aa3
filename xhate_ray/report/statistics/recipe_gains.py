"""What a recipe gains over `paper`, with the same encoder and training set.

Translations share their labels, which flatters a threshold that copies the source's flag rate. So
the gain is also given without such thresholds, and where abuse is rare in the target languages.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import fmean

import numpy as np

from xhate_ray.planning.plans import Group
from xhate_ray.recipes.paper.recipe import PAPER
from xhate_ray.report.scores import bootstrap
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.intervals import Score, spread
from xhate_ray.report.scores.predictions import Predictions
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.comparisons import Comparison, Pair, tuned_alike
from xhate_ray.scoring.metrics import weighted_scores
from xhate_ray.scoring.policy import Decisions

RARE = 0.1
MEAN = "(mean)"  # This stands for the test domain in a mean over domains.
MAIN_METRIC, _OTHERS = "f1_macro", ("f1_abusive", "auroc")


@dataclass(frozen=True)
class Gain:
    """A comparison of a recipe with the paper's, on one test domain and under one condition."""

    test: str
    condition: str
    metric: str
    comparison: Comparison
    reads_test_texts: bool

    @property
    def group(self) -> Group:
        return self.comparison.cell.group

    @property
    def languages(self) -> str:
        return " ".join(dict.fromkeys(cell.test.language for cell, _ in self.comparison.pairs))

    @property
    def tuned_alike(self) -> bool:
        return tuned_alike(*self.comparison.pairs[0])


def recipe_gains(results: Results) -> Iterator[Gain]:
    groups = {group.identity: group for group in results.plan.groups}
    rescored = cache(_rescored)
    for group in groups.values():
        plain = group.model, group.mlm, group.mlm_language, group.train.name
        rival = groups.get(replace(group, recipe=PAPER).identity) or groups.get(plain)
        if rival is None or rival is group:
            continue
        pairs = [(results.cell(group, test), results.cell(rival, test)) for test in group.tests]
        pairs = [one for one in pairs if one[0].fits_its_mlm and results.may_enter_a_mean(*one)]
        for in_training_language in (False, True):
            by_domain = defaultdict(list)
            alike = [pair for pair in pairs if pair[0].in_training_language == in_training_language]
            for pair in alike:
                by_domain[pair[0].test.domain].append(pair)
            if len(by_domain) > 1:
                by_domain[MEAN] = alike
            for test, some in by_domain.items():
                yield from _gains(test, some, rescored)


def _gains(test: str, pairs: list[Pair], rescored: Callable[..., Score]) -> Iterator[Gain]:
    cells = [cell for cell, _ in pairs]
    where = "training language" if cells[0].in_training_language else "target languages"
    reads_texts = any(cell.reads_test_texts for cell in cells)
    for metric in (MAIN_METRIC, *_OTHERS):
        comparison = Comparison.of(pairs, partial(_as_it_stands, metric))
        yield Gain(test, where, metric, comparison, reads_texts)

    rarities = [False] if cells[0].in_training_language else [False, True]
    rates = [True, False] if any(cell.has_flag_rate for cell in cells) else [True]
    for rare, by_rate in list(itertools.product(rarities, rates))[1:]:
        parts = where, f"{RARE:.0%} abusive" if rare else "", "" if by_rate else "no flag rate"
        comparison = Comparison.of(pairs, partial(rescored, rare, by_rate))
        reads = reads_texts if by_rate else any(cell.offset is not None for cell in cells)
        yield Gain(test, ", ".join(filter(None, parts)), MAIN_METRIC, comparison, reads)


def _as_it_stands(metric: str, cell: ResultCell) -> Score:
    return cell.scores[metric]


def _rescored(rare: bool, by_rate: bool, cell: ResultCell) -> Score:
    """Score a cell with abuse made rare or not, and with its flag rate or without."""
    labels, test = cell.labels, cell.test
    weights = np.ones(len(labels))
    if rare:  # Weights give what resampling each class would, without its noise.
        weights = np.where(labels, RARE / labels.mean(), (1 - RARE) / (1 - labels.mean()))

    def decisions_of(predictions: Predictions) -> Decisions:
        policy = replace(predictions.policy([test]), language_thresholds={})
        stored = predictions.stored(test)
        if by_rate and cell.has_flag_rate:
            policy = policy.with_flag_rate(test.language, stored, predictions.rate(test), weights)
        return policy.decide(stored, test.language)

    def scored(decisions: Decisions) -> float:
        found = weighted_scores(
            labels, decisions.probabilities, weights[:, None], decisions.threshold
        )
        return float(found[MAIN_METRIC][0])

    runs = [decisions_of(predictions) for predictions in cell.predictions.values()]
    values = [*map(scored, runs)]
    smaller = [scored(decisions_of(predictions)) for predictions in cell.smaller_ensembles]
    probabilities, cuts = zip(*runs, strict=True)
    resampled = bootstrap.resampled(labels, probabilities, cuts, None, [MAIN_METRIC], weights)
    return Score(fmean(values), resampled[MAIN_METRIC], (spread(values, smaller),))
