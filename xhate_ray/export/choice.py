"""Which model to export. Whatever the user leaves open is chosen on dev, or asked."""

import shlex
from collections.abc import Mapping
from statistics import fmean

from xhate_ray.errors import XhateError, unknown
from xhate_ray.planning.plans import Group
from xhate_ray.planning.selection import whole_seeds
from xhate_ray.report.predictions import by_seed_or_ensemble
from xhate_ray.report.results import Results
from xhate_ray.steps.finetune import Finetune

AXES = ("model", "head", "mlm", "mlm_language", "train", "recipe")


def choose(
    results: Results, wanted: Mapping[str, str], seed: int | None
) -> tuple[Group, list[Finetune]]:
    """A group, and its winner's steps of one seed, or of all if it is an ensemble."""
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
    firsts = (group.finetunes[0] for group in groups)
    if len({(step.dev_data, step.folds, step.split, step.metric) for step in firsts}) > 1:
        raise XhateError("these runs were scored on dev in different ways. See --model and --head.")

    def dev(steps: list[Finetune]) -> float:
        return fmean(results.dev[step.key] for step in steps)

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
    return group, steps


def _value(group: Group, axis: str) -> str:
    return group.train.name if axis == "train" else str(getattr(group, axis))


def _spellings(name: str) -> tuple[str, str]:
    return name.lower(), name.lower().rpartition("/")[2]


def _options(option: str, values: set[str]) -> str:
    return " or ".join(f"{option} {shlex.quote(value)}" for value in sorted(values))
