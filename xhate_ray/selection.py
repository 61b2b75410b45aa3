"""Choose a group's winner. Dev scores are all that this module ever sees."""

from collections.abc import Mapping
from statistics import fmean

from xhate_ray.plans import Group
from xhate_ray.steps import Finetune

DevScores = Mapping[str, float]
"""By the key of each finished fine-tune."""


def winner(group: Group, dev: DevScores) -> list[Finetune]:
    """The finished steps of the point with the best mean dev score; the first of equals.

    While the group is unfinished, only the points with the most finished seeds compete.
    """
    finished = [[step for step in point if step.key in dev] for point in group.points]
    return max(finished, key=lambda steps: (len(steps), _mean(steps, dev)))


def beaten(group: Group, dev: DevScores) -> list[Finetune]:
    """The steps that can no longer win, whatever the rest of the group brings."""
    best = winner(group, dev)
    complete = (point for point in group.points if all(step.key in dev for step in point))
    return [step for point in complete if point != best for step in point]


def _mean(steps: list[Finetune], dev: DevScores) -> float:
    return fmean(dev[step.key] for step in steps) if steps else 0.0
