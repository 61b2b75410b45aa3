"""Draw a group's next point with Tune's `OptunaSearch`.

The study is rebuilt from the results folder for each draw, so it resumes as the sweep does.
"""

import random
from collections.abc import Mapping
from typing import Any

import optuna
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from xhate_ray.plans import Group
from xhate_ray.search import GridPoint, Space

# Optuna's own 10 random draws would leave nothing of a 12-point grid to learn from.
_RANDOM_DRAWS, _ATTEMPTS = 4, 20


def next_point(group: Group, drawn: Mapping[GridPoint, float | None]) -> GridPoint:
    """One that is not among `drawn`, which holds each point's best dev score, if it has ended."""
    space = group.search.space
    assert space
    # Not from the study's key: a model folder that is saved again should meet the same draws.
    seed = random.Random(f"{group.label} {len(drawn)}")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    search = OptunaSearch(
        OptunaSearch.convert_search_space(_domains(space)),
        metric="dev",
        mode="max",
        sampler=optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_DRAWS, seed=seed.getrandbits(32)
        ),
        study_name=group.study,
    )
    for point, score in drawn.items():
        if score is not None:
            search.add_evaluated_point(point._asdict(), score)
    axes = space.axes()
    for attempt in map(str, range(_ATTEMPTS)):
        asked: Any = search.suggest(attempt)
        lr, dropout, size = (min(axes[name], key=lambda v: abs(v - asked[name])) for name in axes)
        if (point := GridPoint(lr, dropout, int(size))) not in drawn:
            return point
        search.on_trial_complete(attempt, error=True)  # TPE learns nothing from a failure.
    return seed.choice([point for point in space.points() if point not in drawn])


def _domains(space: Space) -> dict[str, Any]:
    domains: dict[str, Any] = {name: tune.choice(axis) for name, axis in space.axes().items()}
    if space.lr_range:
        domains["lr"] = tune.loguniform(*space.lr_range)
    if space.dropout_range:
        domains["dropout"] = tune.uniform(*space.dropout_range)
    return domains
