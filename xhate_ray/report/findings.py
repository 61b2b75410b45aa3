"""What the tables say, in plain words. These describe test scores, and choose nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import TypeVar

import numpy as np

from xhate_ray.report.comparisons import Comparison, Comparisons
from xhate_ray.report.entries import is_no_better
from xhate_ray.report.one_class import rate_findings, with_f1
from xhate_ray.report.predictions import ENSEMBLE
from xhate_ray.report.results import METRIC_NAMES, ResultCell, Results
from xhate_ray.report.table import number, signed
from xhate_ray.report.winners import one_class_trials
from xhate_ray.scoring.metrics import scores
from xhate_ray.steps.baseline import BASELINE

T = TypeVar("T")
K = TypeVar("K")

_SITUATIONS = {
    (True, True): "in its own domain and language",
    (False, True): "in another domain",
    (True, False): "in another language",
    (False, False): "in another domain and language",
}


def findings(results: Results, comparisons: Comparisons) -> Iterator[str]:
    finished = [cell for cell in results.cells if cell.steps and cell.fits_its_mlm]
    if not finished:
        yield "No fine-tune has finished yet."
        return
    cells = with_f1(results, finished)
    yield from _transfer(results, [cell for cell in cells if not cell.system.parent])
    if cells:
        weak = sum(is_no_better(results, cell) for cell in cells)
        yield f"Scores that do not beat always answering abusive: {weak:,} of {len(cells):,}."
    if results.metric == "f1_macro" and (weak := _no_better_than_harmless(results, cells)):
        yield f"Scores that do not beat always answering harmless: {weak:,} of {len(cells):,}."
    yield from rate_findings(results, finished)
    yield from _against_baseline(results, cells)
    if family := [one for one in comparisons.languages if _leaves_home(one.cell)]:
        by_language = _by(family, lambda one: one.cell.test.language)
        means = {name: fmean(one.difference for one in some) for name, some in by_language.items()}
        worst_first = sorted(means, key=means.__getitem__)
        listed = ", ".join(f"{signed(means[name])} in {name}" for name in worst_first)
        yield (
            f"Translating the texts out of a model's training language moves its score by {listed} "
            f"on average. {_verdict(family)}"
        )
    if family := comparisons.filtering:
        lead = signed(fmean(one.difference for one in family))
        yield f"MLM on filtered text scores {lead} against random text. {_verdict(family)}"
    if collapsed := len({s.key for g in results.plan.groups for s in one_class_trials(results, g)}):
        yield f"Trials that give all dev texts one class: {collapsed:,} of {len(results.dev):,}."
    if spreads := [cell.scores[results.metric].seed_sd for cell in cells if len(cell.seeds) > 1]:
        yield f"Between seeds, a score's standard deviation is {number(fmean(spreads))} on average."
    elif all(len(cell.seeds) == 1 and ENSEMBLE not in cell.seeds for cell in finished):
        yield "Every score is from one seed, and another seed can move it by several points."


def _no_better_than_harmless(results: Results, cells: list[ResultCell]) -> int:
    """Where abuse is rare, that is the constant answer with the higher macro F1."""
    bars = {
        test: scores(results.labels(test), np.zeros(len(results.labels(test))))["f1_macro"]
        for test in {cell.test for cell in cells}
    }
    return sum(cell.scores["f1_macro"].value < bars[cell.test] + 1e-9 for cell in cells)


def _leaves_home(cell: ResultCell) -> bool:
    """A model that was trained in the translation's language gains, and would hide the losses."""
    return cell.test.original in cell.system.train.languages and not cell.at_home


def _transfer(results: Results, cells: list[ResultCell]) -> Iterator[str]:
    for model, own in _by(cells, lambda cell: results.name(cell.system)).items():
        parts, by_situation = list[str](), _by(own, lambda cell: (cell.in_domain, cell.at_home))
        for situation in filter(by_situation.__contains__, _SITUATIONS):
            some = by_situation[situation]
            score = number(fmean(cell.scores[results.metric].value for cell in some))
            lead = signed(fmean(results.lead(cell, results.metric) for cell in some))
            versus = "" if parts else " against always abusive"
            parts.append(f"{score} {_SITUATIONS[situation]} ({lead}{versus})")
        yield f"{model} has a mean {METRIC_NAMES[results.metric]} of {', '.join(parts)}."


def _against_baseline(results: Results, cells: list[ResultCell]) -> Iterator[str]:
    baseline = {
        (cell.system.train.name, cell.test): cell.scores[results.metric].value
        for cell in results.cells
        if cell.system.model == BASELINE
    }
    leads = [
        cell.scores[results.metric].value - baseline[key]
        for cell in cells
        if (key := (cell.system.train.name, cell.test)) in baseline
    ]
    if leads:
        yield (
            f"The encoders beat TF-IDF with logistic regression in {sum(x > 0 for x in leads):,} "
            f"of {len(leads):,} cells, and differ from it by {signed(fmean(leads))} on average."
        )


def _verdict(family: list[Comparison]) -> str:
    clear = [one.difference for one in family if one.is_clear]
    if not clear:
        return f"No difference is beyond chance ({len(family):,} tested)."
    losses, gains = sum(x < 0 for x in clear), sum(x > 0 for x in clear)
    return f"Clear losses: {losses:,} of {len(family):,}. Clear gains: {gains:,}."


def _by(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    sorted_out = defaultdict(list)
    for item in items:
        sorted_out[key(item)].append(item)
    return dict(sorted_out)
