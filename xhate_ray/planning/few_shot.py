"""Plan a group's few-shot runs. They start from its winner, so that must be known first."""

from collections.abc import Iterator, Sequence
from typing import Any

from xhate_ray.planning.plans import FewShotGrid, Group
from xhate_ray.planning.selection import by_seed_or_ensemble
from xhate_ray.scoring.decision_settings import DecisionSettings
from xhate_ray.steps.candidate import Candidate
from xhate_ray.steps.few_shot import FOLDS, FewShot
from xhate_ray.steps.set_names import MIXED

Planned = dict[FewShot, tuple[str, ...]]
"""This maps each step to the test sets that it predicts."""


def few_shot_steps(group: Group, winner: Sequence[Candidate]) -> Planned:
    if not winner:
        return {}
    planned: Planned = {}
    for grid in group.few_shot:
        tests = tested_with(group, grid)
        if grid.adapt.is_test or group.recipe_class.few_shot.is_correction:
            # An export needs a run on all the labels, even if that run predicts no test set.
            planned |= dict.fromkeys(_steps(group, grid, winner, grid.size, False), ())
        if tests:
            for shots in _sizes(grid, grid.size):
                planned |= dict.fromkeys(_steps(group, grid, winner, shots, False), tests)
        if grid.adapt.is_test and grid.adapt.test in group.tests:
            for shots in _sizes(grid, grid.size * (FOLDS - 1) // FOLDS):
                steps = _steps(group, grid, winner, shots, cross_validated=True)
                planned |= dict.fromkeys(steps, (grid.adapt.name,))
    return planned


def tested_with(group: Group, grid: FewShotGrid) -> tuple[str, ...]:
    """Return the test sets in the adapt set's language, except those with their own adapt file."""
    adapt = grid.adapt
    taken = {g.adapt.test.name for g in group.few_shot if g != grid or adapt.is_test}
    return tuple(
        t.name for t in group.tests if t.language == adapt.language and t.name not in taken
    )


def answered_with(group: Group, grid: FewShotGrid) -> tuple[str, ...]:
    """Return the test sets that an export answers with the adapt set's labels, beside its own.

    Labels in mixed languages serve every language that has no adapt file.
    """
    if grid.adapt.language != MIXED:
        return tested_with(group, grid)
    adapted = {other.adapt.language for other in group.few_shot}
    others = (test.name for test in group.tests if test.language not in adapted)
    return *tested_with(group, grid), *others


def _sizes(grid: FewShotGrid, available: int) -> list[int]:
    """Return the sample sizes. A size of `available` or more becomes that of the whole file."""
    sizes = {shots if shots < available else grid.size for shots in grid.shots}
    if grid.adapt.is_test:
        sizes.add(grid.size)
    return sorted(sizes)


def _steps(
    group: Group, grid: FewShotGrid, winner: Sequence[Candidate], shots: int, cross_validated: bool
) -> Iterator[FewShot]:
    """Yield one size's steps. Draws are paired with seeds, since crossing them adds little."""
    seeds = list(by_seed_or_ensemble(group, winner).values())
    uses_all = shots == grid.size
    draws = 1 if uses_all and not cross_validated else grid.draws
    for run in range(max(len(seeds), draws)):
        for parent in seeds[run % len(seeds)]:
            yield group.recipe_class.few_shot(
                parent=parent,
                data=grid.data,
                shots=shots,
                uses_all=uses_all,
                draw=1 + run % draws,
                cross_validated=cross_validated,
                **_decision_fields(group.decision),
            )


def _decision_fields(settings: DecisionSettings) -> dict[str, Any]:
    fields: dict[str, Any] = {"target": str(settings.target or ""), "rules": settings.rules}
    if settings.rules == 1:
        return fields
    return fields | {"threshold": settings.threshold, "offsets": settings.offsets}


def descendants(
    group: Group, parents: Sequence[Candidate], finished: Sequence[FewShot]
) -> list[FewShot]:
    """Return the few-shot steps that began from these parents under the group's settings."""
    wanted, keys = _decision_fields(group.decision).items(), {parent.key for parent in parents}
    return [step for step in finished if step.parent.key in keys and wanted <= vars(step).items()]


def whole_runs(
    group: Group, winner: Sequence[Candidate], steps: Sequence[FewShot]
) -> dict[tuple[int, int], list[FewShot]]:
    """Group one sample size's steps by seed and draw, leaving out runs that lack a member."""
    runs = {}
    for draw in sorted({step.draw for step in steps}):
        child_of = {step.parent: step for step in steps if step.draw == draw}
        for seed, parents in by_seed_or_ensemble(group, winner).items():
            if all(parent in child_of for parent in parents):
                runs[seed, draw] = [child_of[parent] for parent in parents]
    return runs
