"""Choose a group's winner, and the trials to prune. Dev scores are all that this module ever sees.

Runs may have given their points different seeds. Two points are compared on the seeds that both
have finished, or on all their seeds if they share none.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from xhate_ray.planning.plans import Group
from xhate_ray.steps.candidate import Candidate

DevScores = Mapping[str, float]
"""This maps the key of each finished candidate to its dev score."""
ENSEMBLE = -1  # This stands for the seed of an ensemble.


def winner(group: Group, dev: DevScores) -> list[Candidate]:
    """Return the finished steps of the point with the best mean dev score; the oldest wins a tie.

    Points with more seeds are compared first, so one with fewer cannot overturn their result.
    """
    finished = [[step for step in point if step.key in dev] for point in group.points_by_age]
    points = [steps for steps in map(whole_seeds, finished) if steps]
    if not points:  # No seed has all its folds yet.
        return max(finished, key=lambda steps: (len(steps), _mean(steps, dev)))
    finalists = _best_of_same_seeds(points, dev)
    best, *challengers = sorted(finalists, key=len, reverse=True)
    for challenger in challengers:
        shared = _seeds(best) & _seeds(challenger)
        ours, theirs = (
            _mean([step for step in steps if step.seed in shared] or steps, dev)
            for steps in (best, challenger)
        )
        if theirs > ours:
            best = challenger
    return best


def beaten(group: Group, dev: DevScores) -> list[Candidate]:
    """Return the steps that can no longer win, however the group's unfinished steps score."""
    complete = [point for point in group.points_by_age if all(step.key in dev for step in point)]
    if len(complete) == len(group.points):
        leaders = [winner(group, dev)]
    else:
        leaders = _best_of_same_seeds(complete, dev)
    return [step for point in complete if point not in leaders for step in point]


def whole_seeds(steps: list[Candidate]) -> list[Candidate]:
    """Keep those of a grid point's steps whose seed has every fold."""
    folds_of = Counter(step.seed for step in steps)
    return [step for step in steps if folds_of[step.seed] == max(step.folds, 1)]


def by_seed_or_ensemble(group: Group, steps: Sequence[Candidate]) -> dict[int, list[Candidate]]:
    """Group the steps by seed, or all under `ENSEMBLE` if the group averages several seeds."""
    seeds = dict.fromkeys(step.seed for step in steps)
    if group.decision.ensemble and len(seeds) > 1:
        return {ENSEMBLE: list(steps)}
    return {seed: [step for step in steps if step.seed == seed] for seed in seeds}


def _best_of_same_seeds(points: Iterable[list[Candidate]], dev: DevScores) -> list[list[Candidate]]:
    by_seeds = defaultdict(list)
    for point in points:
        by_seeds[_seeds(point)].append(point)
    return [max(alike, key=lambda point: _mean(point, dev)) for alike in by_seeds.values()]


def _seeds(steps: list[Candidate]) -> frozenset[int]:
    return frozenset(step.seed for step in steps)


def _mean(steps: list[Candidate], dev: DevScores) -> float:
    mean = fmean(dev[step.key] for step in steps) if steps else math.nan
    return -math.inf if math.isnan(mean) else mean


Scores = Sequence[float]
"""A trial's dev score at each evaluation so far."""


def is_hopeless(scores: Scores, rivals: Iterable[Scores], grace: int) -> bool:
    """Return whether to prune, by asynchronous successive halving (Li et al. 2020).

    At `grace` evaluations and each doubling, the worse half stops.
    """
    rung, remainder = divmod(len(scores), grace)
    if remainder or rung.bit_count() != 1:
        return False
    bests = [max(rival[: len(scores)]) for rival in rivals if len(rival) >= len(scores)]
    return 2 * sum(best > max(scores) for best in bests) > len(bests)
