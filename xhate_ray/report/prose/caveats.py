"""What a reader must know before trusting the tables."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from xhate_ray.data.catalogue import benchmark_of
from xhate_ray.planning.few_shot import few_shot_steps
from xhate_ray.planning.plans import Group
from xhate_ray.report.scores.results import Results
from xhate_ray.scoring.decision_settings import SOURCE
from xhate_ray.scoring.metrics import METRIC_NAMES, THRESHOLD
from xhate_ray.spec.experiment import Experiment
from xhate_ray.steps.few_shot import FewShot
from xhate_ray.steps.set_names import SetName
from xhate_ray.words import plural


def urgent_notes(results: Results) -> Iterator[str]:
    """Yield the caveats that come first, because the summary would mislead without them."""
    groups = results.plan.groups
    yield from filter(None, dict.fromkeys(group.train.note for group in groups))
    if missing := results.missing(*groups):
        yield f"This sweep is unfinished: {missing:,} of its trials are missing."
    planned = {step for g in groups for step in few_shot_steps(g, results.winners[g.identity])}
    if missing := len(planned.difference(results.few_shot_steps)):
        yield f"This sweep is unfinished: {missing:,} of its few-shot runs are missing."
    yield from dict.fromkeys(
        f"On dev, {why}. So {results.full_name(cell.system)} uses the nearest threshold."
        for cell in results.zero_shot
        for predictions in cell.predictions.values()
        if (why := predictions.why_target_is_unmet)
    )
    adapted = (
        s for cell in results.cells for one in cell.predictions.values() for s in one.adapted
    )
    yield from adaptation_notes(results, adapted)


def adaptation_notes(results: Results, steps: Iterable[FewShot]) -> Iterator[str]:
    """Say which few-shot runs did less than they were asked to, with the largest one's reason."""
    by_set: dict[SetName, list[FewShot]] = {}
    for step in sorted(dict.fromkeys(steps), key=lambda step: step.shots):
        by_set.setdefault(step.adapt, []).append(step)
    outcomes = {"declined": "kept the first model", "target_unmet": "did not meet the target"}
    for (adapt, some), (cause, outcome) in itertools.product(by_set.items(), outcomes.items()):
        reasons = [(s.shots, getattr(results.few_shot_records[s].adaptation, cause)) for s in some]
        if given := [(shots, reason) for shots, reason in reasons if reason]:
            shots, reason = given[-1]
            runs = f"{len(given):,} of {len(some):,} runs" if len(some) > 1 else "The run"
            yield (
                f"{runs} with labels of {adapt.domain} in {adapt.language} {outcome}. "
                f"With {plural(shots, 'label')}, {reason}."
            )


def general_notes(results: Results) -> Iterator[str]:
    groups = results.plan.groups
    recipes = {group.recipe: group for group in groups if group.unusual_recipe}
    yield (
        f"Scores are the {METRIC_NAMES[results.table_metric]} unless named otherwise, for the "
        "point with the best dev F1. With several seeds they are their mean, or their ensemble's. "
        "± is half the width of a 95% interval, over test texts and, where there are several, "
        "seeds."
    )
    yield from _thresholds(results)
    for name, group in recipes.items():
        listed = "; ".join(ingredients(group))
        yield f"The recipe {name} departs from XHate-999's protocol: {listed}."
    if (searches := sorted({group.search.name for group in groups})) != ["grid"]:
        yield f"The search was not the protocol's whole grid: {'; '.join(searches)}."
    if departures := sorted(set(_departures(results))):
        yield f"Settings that differ from the protocol: {', '.join(departures)}."
    yield from results.sources.notes(groups, results.cells)
    yield from dict.fromkeys(
        note for name in results.plan.data_names for note in results.texts(name).notes
    )


def _thresholds(results: Results) -> Iterator[str]:
    by_recipe: dict[str, set[float]] = {}
    for cell in results.zero_shot:
        source = f"the recipe {cell.system.recipe}" if cell.steps else results.name(cell.system)
        by_recipe.setdefault(source, set()).update(run.threshold for run in cell.runs.values())
    spans = {name: (min(found), max(found)) for name, found in by_recipe.items() if found}
    unusual = [
        f"{low:.3g}{'' if low == high else f' to {high:.3g}'} with {name}"
        for name, (low, high) in spans.items()
        if (low, high) != (THRESHOLD, THRESHOLD)
    ]
    usual = [f"{THRESHOLD}{' otherwise' if unusual else ''}"] if len(unusual) < len(spans) else []
    if spans:
        yield f"A text is flagged from a probability of {', '.join(unusual + usual)}."


def ingredients(group: Group) -> Iterator[str]:
    """Yield a phrase for each way in which a group's recipe departs from the paper's protocol."""
    yield from group.candidates[0].ingredients
    rule = group.decision
    seeds = {step.seed for step in group.points[0]}
    if rule.ensemble and len(seeds) > 1:
        yield "the seeds' probabilities are averaged"
    elif rule.ensemble:
        yield "it asks for an ensemble, but has one seed"
    if rule.offsets:
        yield "scores are shifted by an offset that is fitted to the unlabelled test texts"
    if rule.target:
        yield f"the threshold is set for {rule.target.phrase}, on dev or on a few-shot run's labels"
    elif rule.threshold != THRESHOLD:
        yield f"the threshold is {'tuned on dev' if rule.threshold == 'dev' else rule.threshold}"
    for language, rate in rule.flag_rates:
        share = "the training language's rate" if rate == SOURCE else f"a rate of {rate:g}"
        yield f"unlabelled test texts in {language or 'each other language'} are flagged at {share}"


def _departures(results: Results) -> Iterator[str]:
    for group in results.plan.groups:
        protocol = _protocol(benchmark_of(group.train.name).preset)
        for name, value in group.candidates[0].protocol_settings.items():
            if value != (group.train.eval_every if name == "eval_every" else protocol[name]):
                yield f"{name} {value}"


@cache
def _protocol(preset: str) -> dict[str, Any]:
    return dict(Experiment()) | Experiment.load(preset).model_dump(exclude_unset=True)
