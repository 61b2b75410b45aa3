"""Optuna's draws: what a study knows so far, and storing its next point."""

from statistics import fmean

from xhate_ray.planning.plans import Group
from xhate_ray.planning.search import GridPoint
from xhate_ray.schedule.backlog import Backlog
from xhate_ray.store.folder import write_json


def scores_so_far(backlog: Backlog, group: Group) -> dict[GridPoint, float | None]:
    """None for a point that has not ended."""
    finished = backlog.finished
    scores: dict[GridPoint, float | None] = {}
    for point, steps in zip(backlog.folder.draws(group), group.points, strict=False):
        if steps[0].key in finished.pruned:
            scores[point] = max(finished.curves[steps[0].key])
        elif all(step.key in finished.dev for step in steps):
            scores[point] = fmean(finished.dev[step.key] for step in steps)
        else:
            scores[point] = None
    return scores


def add_draw(backlog: Backlog, group: Group, point: GridPoint) -> Group:
    """Put the study's next point in the place that was held for it."""
    draws = [*backlog.folder.draws(group), point]
    write_json(backlog.folder.draws_file(group), draws)
    drawn = group.with_draws(draws)
    backlog.replace_point(group.points[len(draws) - 1], drawn.points[len(draws) - 1], drawn)
    return drawn
