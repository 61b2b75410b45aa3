"""Find the files that an experiment names, but that no step of its plan would read."""

from collections.abc import Iterator
from pathlib import Path

from xhate_ray.data import corpus_sources, cue_lists
from xhate_ray.data.benchmark import location_of
from xhate_ray.data.catalogue import Catalogue
from xhate_ray.planning.few_shot import few_shot_steps
from xhate_ray.planning.plans import Plan
from xhate_ray.spec.experiment import Experiment
from xhate_ray.steps.set_names import SetName


def unused_files(plan: Plan, experiment: Experiment, catalogue: Catalogue) -> Iterator[str]:
    """Yield a sentence for each such file, with the cause."""
    used: set[str] = set()
    for group in plan.groups:
        used.update(group.train.train_parts, group.train.dev_parts, group.predicted)
        used.update(step.adapt for step in few_shot_steps(group, group.points[0]))
    adapt_sets = {adapt.name for adapt in catalogue.adapt_sets}
    for name, source in catalogue.own.sources.items():
        if name not in used:
            use = "adapt" if name in adapt_sets else name.part
            cause = _why_set_is_unused(name, plan, experiment)
            yield f"The {use} file {_short(location_of(source))} is not used, since {cause}."
    yield from _unused_for_mlm(plan, experiment)


def _why_set_is_unused(name: SetName, plan: Plan, experiment: Experiment) -> str:
    if name.part in ("train", "dev"):
        joined = f"{plan.groups[0].train.name}+{name.domain}"
        return f'train names neither "{name.domain}" nor a join such as "{joined}"'
    tested = {test.language for group in plan.groups for test in group.tests}
    if experiment.languages and name.language not in (*experiment.languages, *tested):
        return f'languages leaves out "{name.language}"'
    if name.part == "adapt" and not any(experiment.shots):
        return "shots asks for none of its labels"
    if name.language != "en" and set(experiment.models) <= set(experiment.english_only):
        return "every model reads English alone"
    return f'test leaves out "{name.domain}"'


def _unused_for_mlm(plan: Plan, experiment: Experiment) -> Iterator[str]:
    adapted = {corpus.language for corpus in plan.corpora}
    named = [("corpus", one) for one in experiment.corpus]
    named += [("cue list", one) for one in experiment.cues]
    for kind, entry in named:
        language, place = cue_lists.split_language(entry)
        if place in (corpus_sources.SAMPLE, cue_lists.PAPER):
            continue
        if not adapted:
            yield f"The {kind} {_short(place)} is not used, since no model gets MLM. See mlm."
        elif language and language not in adapted:
            yield (
                f"The {kind} {_short(place)} is not used, since no model gets MLM in {language}. "
                "See languages and mlm_languages."
            )


def _short(location: str) -> str:
    return location if location.startswith(corpus_sources.HUB) else Path(location).name
