"""What the tables say, in plain words. These describe test scores, and choose nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import TypeVar

from xhate_ray.report.languages import language_name
from xhate_ray.report.scores.cells import ResultCell
from xhate_ray.report.scores.results import OVERLAP_AT_MOST, Results
from xhate_ray.report.statistics.comparisons import HOW_TO_GET_A_VERDICT, Comparison, Comparisons
from xhate_ray.report.tables.entries import is_no_better
from xhate_ray.report.tables.one_class import rate_findings
from xhate_ray.report.tables.winners import one_class_trials
from xhate_ray.scoring.metrics import METRIC_NAMES
from xhate_ray.steps.baseline import BASELINE
from xhate_ray.words import number, plural, signed

T = TypeVar("T")
K = TypeVar("K")

# These are keyed by whether the model has learnt the domain and the language. None is unknown.
_SITUATIONS = {
    (True, True): "in its own domain and language",
    (False, True): "in another domain",
    (True, False): "in another language",
    (False, False): "in another domain and language",
    (True, None): "in its own domain and perhaps another language",
    (False, None): "in another domain and perhaps another language",
}


def findings(results: Results, comparisons: Comparisons) -> Iterator[str]:
    finished = [cell for cell in results.zero_shot if cell.steps and cell.fits_its_mlm]
    if not finished:
        yield "No model has been trained yet."
        return
    scored, cells = results.with_f1(finished), results.for_means(finished)
    yield from _transfer(results, [cell for cell in cells if not cell.system.parent])
    if scored:
        weak = sum(is_no_better(results, cell) for cell in scored)
        subject = "Scores" if results.table_metric == results.metric else "F1 scores"
        yield f"{subject} that do not beat {results.trivial_name}: {weak:,} of {len(scored):,}."
    if left_out := len(scored) - len(cells):
        yield (
            f"Scores that enter no mean, as the model has met over {OVERLAP_AT_MOST:.0%} of their "
            f"test texts: {left_out:,}."
        )
    yield from rate_findings(finished)
    yield from _against_baseline(results, cells)
    yield from _translation(results, _for_means(results, comparisons.languages))
    if family := _for_means(results, comparisons.filtering):
        lead = signed(fmean(one.difference.value for one in family))
        yield (
            f"MLM on filtered text scores {lead} against MLM on random text, on average. "
            f"{_verdict(family)}"
        )
    if collapsed := len({s.key for g in results.plan.groups for s in one_class_trials(results, g)}):
        yield f"Trials that give all dev texts one class: {collapsed:,} of {len(results.dev):,}."
    if spreads := [cell.seed_sd(results.table_metric) for cell in cells if len(cell.runs) > 1]:
        yield (
            f"Where there are several seeds, a score's standard deviation between them is "
            f"{number(fmean(spreads))} on average, and {number(max(spreads))} at most."
        )
    if not all(cell.allows_verdict for cell in finished):
        yield HOW_TO_GET_A_VERDICT


def _for_means(results: Results, family: list[Comparison]) -> list[Comparison]:
    return [one for one in family if results.may_enter_a_mean(*one.pairs[0])]


def _transfer(results: Results, cells: list[ResultCell]) -> Iterator[str]:
    for model, own in _by(cells, lambda cell: results.name(cell.system)).items():
        parts: list[str] = []
        by_situation = _by(own, _situation)
        usual = filter(by_situation.__contains__, _SITUATIONS.values())
        for situation in dict.fromkeys([*usual, *by_situation]):
            some = by_situation[situation]
            score = number(fmean(cell.scores[results.table_metric].value for cell in some))
            lead = signed(fmean(results.lead(cell, results.table_metric) for cell in some))
            versus = "" if parts else f" against {results.table_trivial}"
            parts.append(f"{score} {situation} ({lead}{versus})")
        yield f"{model} has a mean {METRIC_NAMES[results.table_metric]} of {', '.join(parts)}."


def _situation(cell: ResultCell) -> str:
    if cell.why_not_independent:
        return f"on {cell.test.domain}, which is no independent test of it"
    is_known = cell.in_training_language or cell.in_new_language
    return _SITUATIONS[cell.in_domain, cell.in_training_language if is_known else None]


def _translation(results: Results, family: list[Comparison]) -> Iterator[str]:
    """Describe each model's loss to translation, grouping languages that had the same tests."""

    def setting(one: Comparison) -> tuple[str, str]:
        return one.cell.system.train.name, one.cell.test.domain

    # A model that was trained in the translation's language gains, and would hide the losses.
    leaving = [
        c
        for c in family
        if c.rival.in_training_language and c.cell.in_new_language and not c.cell.system.parent
    ]
    for model, own in _by(leaving, lambda one: results.name(one.cell.system)).items():
        by_language = _by(own, lambda one: one.cell.test.language)
        settings_of = {x: frozenset(map(setting, some)) for x, some in by_language.items()}
        alike = _by(settings_of, settings_of.__getitem__)
        for settings, languages in alike.items():
            means = {x: fmean(one.difference.value for one in by_language[x]) for x in languages}
            worst_first = sorted(means, key=means.__getitem__)
            listed = ", ".join(f"{signed(means[x])} in {language_name(x)}" for x in worst_first)
            domains = ", ".join(sorted({domain for _, domain in settings}))
            yield (
                f"Translating {domains} moves the score of {model} by {listed}"
                f"{', on average' if len(settings) > 1 else ''}. "
                f"{_verdict([one for x in languages for one in by_language[x]])}"
            )


def _against_baseline(results: Results, cells: list[ResultCell]) -> Iterator[str]:
    baseline = {
        (cell.system.train.name, cell.test): cell.scores[results.table_metric].value
        for cell in results.with_f1(results.zero_shot)
        if cell.system.model == BASELINE
    }
    leads = [
        cell.scores[results.table_metric].value - baseline[key]
        for cell in cells
        if (key := (cell.system.train.name, cell.test)) in baseline
    ]
    if leads:
        yield (
            f"The encoders score above {BASELINE}, a logistic regression on character n-grams, in "
            f"{sum(x > 0 for x in leads):,} of {plural(len(leads), 'cell')}, and differ from it by "
            f"{signed(fmean(leads))} on average."
        )


def _verdict(family: list[Comparison]) -> str:
    judged = [one for one in family if one.allows_verdict]
    if not judged:
        return "With so few seeds, that says how these models did, and not how others would."
    losses, gains = (sum(one.verdict == word for one in judged) for word in ("lower", "higher"))
    found = f"Clear losses: {losses:,} of {len(judged):,}. Clear gains: {gains:,}."
    if not losses + gains:
        found = f"No difference is clearly beyond chance ({len(judged):,} tested)."
    if unjudged := len(family) - len(judged):
        found += f" With too few seeds to tell: {unjudged:,} more."
    return found


def _by(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    sorted_out = defaultdict(list)
    for item in items:
        sorted_out[key(item)].append(item)
    return dict(sorted_out)
