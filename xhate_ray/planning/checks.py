"""Refuse settings that do not go together, and names that mean nothing."""

from collections.abc import Iterable

from xhate_ray.errors import XhateError, unknown
from xhate_ray.models.heads import HEADS
from xhate_ray.planning.plans import Group
from xhate_ray.spec.experiment import QUICK, Experiment
from xhate_ray.spec.overriding import BY_UPDATES

MAX_FINETUNES = 100_000


def check_combinations(experiment: Experiment) -> None:
    check_names("head", experiment.head, HEADS)
    if experiment.folds == 1:
        raise XhateError("folds: an ensemble needs 2 or more, and 0 is one model.")
    if experiment.accumulation_steps > 1 and experiment.gpu_path != "standard":
        raise XhateError("--accumulation-steps goes with --gpu-path standard.")
    if experiment.search == "optuna" and not experiment.trials:
        raise XhateError("--search optuna needs --trials N.")
    for setting in ("trials", "lr_range", "dropout_range"):
        if experiment.search == "grid" and getattr(experiment, setting):
            raise XhateError(f"--{setting.replace('_', '-')} goes with --search optuna.")
    for setting in BY_UPDATES:
        if experiment.epochs and getattr(experiment, setting):
            raise XhateError(f"epochs takes the place of {setting}. Set one of the two.")


def check_few_shot(experiment: Experiment, groups: list[Group]) -> None:
    grids = [grid for group in groups for grid in group.few_shot]
    if grids and experiment.keep_weights == "none" and experiment.recipe != QUICK:
        raise XhateError("adapt needs the winners' weights. Leave out --keep-weights none.")
    if (size := sum(len(grid.shots) * grid.draws for grid in grids)) > MAX_FINETUNES:
        raise XhateError(f"there are {size:,} few-shot runs; the limit is {MAX_FINETUNES:,}.")


def check_names(kind: str, names: Iterable[str], valid: Iterable[str]) -> None:
    valid = set(valid)
    for name in names:
        if name not in valid:
            raise XhateError(unknown(kind, name, valid))
