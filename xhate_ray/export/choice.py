"""Which model to export. Whatever the user leaves open is chosen on dev, or asked."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from xhate_ray.data.benchmark import TestSet
from xhate_ray.errors import XhateError, check_names, unknown
from xhate_ray.planning.few_shot import descendants, few_shot_steps, whole_runs
from xhate_ray.planning.plans import Group
from xhate_ray.planning.selection import by_seed_or_ensemble, whole_seeds
from xhate_ray.predicting.exports import Export
from xhate_ray.report.scores.results import Results
from xhate_ray.steps import Step
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.few_shot import FewShot
from xhate_ray.steps.set_names import MIXED, SetName

AXES = ("model", "head", "mlm", "mlm_language", "train", "recipe")


@dataclass(frozen=True)
class Choice:
    group: Group
    steps: list[Candidate]
    """These are the winner's steps of one seed, or of all seeds if it is an ensemble."""
    tests: list[TestSet]
    """All of `steps` have predicted these."""
    domain: str = ""
    """If this is set, offsets and flag rates are fitted on this domain's test sets alone."""
    adapted: dict[str, list[FewShot]] = field(default_factory=dict)
    """For each language, these are what `steps` became with all the labels of an adapt file."""
    declined: list[FewShot] = field(default_factory=list)
    """These few-shot steps kept the first model, and so are left out."""
    thresholds_from: Export | None = None
    """The export takes over the policy of this earlier one."""
    device: str | None = None
    """The export is checked and measured there. By default that is the first GPU, if any."""

    @property
    def is_continued(self) -> bool:
        """Whether `adapted` holds whole models that replace `steps`, rather than only heads."""
        return any(not steps[0].is_correction for steps in self.adapted.values())

    @property
    def corrections(self) -> dict[str, list[FewShot]]:
        """The few-shot steps that add a head for their language."""
        if self.is_continued:
            return {}
        return {language: steps for language, steps in self.adapted.items() if language != MIXED}

    @property
    def general_correction(self) -> list[FewShot]:
        """The few-shot steps on mixed languages, whose heads answer wherever there is no other."""
        return [] if self.is_continued else self.adapted.get(MIXED, [])

    @property
    def last_steps(self) -> Sequence[Step]:
        """The step whose weights each member of the export has."""
        return next(iter(self.adapted.values())) if self.is_continued else self.steps

    @property
    def labels(self) -> str:
        each = (
            f"all {steps[0].shots:,} labels in {'mixed languages' if name == MIXED else name}"
            for name, steps in self.adapted.items()
        )
        return ", ".join(each)

    def settings(self, results: Results) -> str:
        tuned = results.records[self.steps[0].key].tuned
        parts = [f"{name} {value:g}" for name, value in tuned.items()]
        if not self.steps[0].is_deterministic:
            seeds = dict.fromkeys(str(step.seed) for step in self.steps)
            parts.append(f"{'seeds' if len(seeds) > 1 else 'seed'} {', '.join(seeds)}")
        return ", ".join(parts)


def with_labels(results: Results, choice: Choice, wanted: str | None) -> Choice:
    """Add the few-shot runs that `wanted` names: a language, a domain, DOMAIN.LANGUAGE or none.

    By default, add every run that has learnt all the labels of an adapt file.
    """
    if wanted == "none":
        return choice
    group, steps, folder = choice.group, choice.steps, results.folder
    planned = few_shot_steps(group, results.winners[group.identity])
    finished = descendants(group, steps, results.few_shot_steps)
    by_set: dict[str, list[FewShot]] = {}
    for step in dict.fromkeys([*finished, *descendants(group, steps, [*planned])]):
        if step.keeps_weights and wanted in (None, *_spellings_of_set(step.adapt)):
            by_set.setdefault(_spellings_of_set(step.adapt)[-1], []).append(step)
    if wanted and not by_set:
        raise XhateError(f"--adapt: {_why_not_learnt(results, group, wanted)}")
    languages = [some[0].adapt.language for some in by_set.values()]
    is_one_model = any(not some[0].is_correction for some in by_set.values())
    if len(by_set) > (1 if is_one_model else len(set(languages))):
        raise XhateError(f"which labels? Pass --adapt none, or {_options('--adapt', {*by_set})}.")
    adapted, declined = {}, []
    for language, some in zip(languages, by_set.values(), strict=True):
        if not (runs := whole_runs(group, steps, [*filter(folder.has_weights, some)])):
            raise XhateError(
                f"the run with all the labels in {language} is missing. Run the sweep again, or "
                "pass --adapt none."
            )
        run = next(iter(runs.values()))
        if results.have_declined(run):
            declined += run
        else:
            adapted[language] = run
    return replace(choice, adapted=adapted, declined=declined)


def _why_not_learnt(results: Results, group: Group, wanted: str) -> str:
    planned = [grid.adapt.name for grid in group.few_shot]
    if any(wanted in _spellings_of_set(name) for name in planned):
        return f'no run has learnt all the labels of "{wanted}". Run the sweep with --shots all.'
    finished = [step.adapt for step in descendants(group, group.candidates, results.few_shot_steps)]
    if names := {_spellings_of_set(name)[-1] for name in planned + finished}:
        return unknown("adapt file", wanted, [*names, "none"])
    return (
        f"{group.label} has learnt from no adapt file. Name one in a [[data]] table of the "
        "experiment, and run that with --shots all."
    )


def _spellings_of_set(name: SetName) -> tuple[str, ...]:
    return name.language, name.domain, f"{name.domain}.{name.language}"


def choose(
    results: Results, wanted: Mapping[str, str], seed: int | None, domain: str = ""
) -> Choice:
    groups = list(results.plan.groups)
    for axis, value in wanted.items():
        names = {_value(group, axis) for group in groups} - {""}
        groups = [g for g in groups if value.lower() in _spellings(_value(g, axis))]
        if not groups:
            raise XhateError(f"{results.folder.path}: {unknown(axis, value, names)}")
    # Scores on different dev sets cannot be compared, and a dev set says nothing of a language.
    if len(trains := {group.train.name for group in groups}) > 1:
        raise XhateError(f"which training set? Pass {_options('--train', trains)}.")
    if len(languages := {group.mlm_language for group in groups} - {""}) > 1:
        raise XhateError(f"which MLM? Pass --mlm none, or {_options('--mlm-language', languages)}.")
    if len(recipes := {group.recipe for group in groups}) > 1:
        raise XhateError(f"which recipe? Pass {_options('--recipe', recipes)}.")
    if missing := results.awaited(*groups):
        raise XhateError(
            f"the winner is not known yet: {missing:,} trials are missing. "
            "Run the sweep again to finish them."
        )
    groups = [group for group in groups if whole_seeds(results.winners[group.identity])]
    if not groups:
        raise XhateError(
            f"every grid point has failed. `xhate status {results.folder.path}` says why."
        )
    firsts = (group.candidates[0] for group in groups)
    if len({(step.dev_data, step.folds, step.split, step.metric) for step in firsts}) > 1:
        raise XhateError("these runs were scored on dev in different ways. See --model and --head.")

    dev = results.dev_score
    group = max(groups, key=lambda group: dev(results.winners[group.identity]))
    winner = results.winners[group.identity]
    by_seed = {step.seed: [s for s in winner if s.seed == step.seed] for step in winner}
    if seed is not None and seed not in by_seed:
        raise XhateError(unknown("seed", str(seed), map(str, by_seed)))
    steps = (
        max(by_seed_or_ensemble(group, winner).values(), key=dev) if seed is None else by_seed[seed]
    )
    if not all(results.folder.has_weights(step) for step in steps):
        raise XhateError(
            f"the weights of {steps[0].label} were not kept. "
            "Run the sweep again with --keep-weights winners, which trains only the winners."
        )
    tests = [test for test in group.tests if set(steps) <= set(results.cell(group, test).steps)]
    languages_in_order = [test.language for test in tests]
    tests.sort(key=lambda test: languages_in_order.index(test.language))
    if domain:
        check_names("test domain", [domain], (test.domain for test in tests))
    return Choice(group, steps, tests, domain)


def _value(group: Group, axis: str) -> str:
    return group.train.name if axis == "train" else str(getattr(group, axis))


def _spellings(name: str) -> tuple[str, str]:
    return name.lower(), name.lower().rpartition("/")[2]


def _options(option: str, values: set[str]) -> str:
    return " or ".join(f"{option} {shlex.quote(value)}" for value in sorted(values))
