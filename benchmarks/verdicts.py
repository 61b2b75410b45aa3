"""How often the report's tests and intervals are right, on simulated systems whose truth is known.

Systems find the same texts hard. Each seed moves a system's skill and its readiness to flag, and
adds noise of its own. The exit code is 1 if a setting misses the bounds on errors.
usage: python -m benchmarks.verdicts [--rounds N]
"""

import argparse
import json
import sys
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtr

from xhate_ray.report.scores import bootstrap
from xhate_ray.report.scores.intervals import LEVEL, Score
from xhate_ray.report.statistics.significance import difference, holm
from xhate_ray.scoring.metrics import Floats, weighted_scores

_METRIC, _ABUSIVE, _SKILL = "f1_abusive", 0.45, 0.6
_SHARED_NOISE, _OWN_NOISE = 0.8, 0.6  # Together a standard deviation of 1.
_MOST_FALSE_VERDICTS, _FEWEST_HELD = 7, 92  # Percent: 5 and 95, with room for chance.


@dataclass(frozen=True)
class Setting:
    texts: int
    seeds: int
    spread: float
    """Between seeds, in logits. 0.15 gives F1 a standard deviation of about 5 points."""
    gain: float = 0
    """In points of F1."""


def simulate(setting: Setting, rounds: int) -> dict[str, float]:
    """In percent: verdicts, and the intervals that hold the true score and the true difference."""
    rng = np.random.default_rng([setting.texts, setting.seeds, round(100 * setting.spread)])
    truth = _true_score(_SKILL, setting.spread)
    better = brentq(lambda x: _true_score(x, setting.spread) - truth - setting.gain, 0, 3)
    verdicts, scores_held, differences_held = [], [], []
    for _ in range(rounds):
        labels = rng.random(setting.texts) < _ABUSIVE
        shared = rng.normal(0, _SHARED_NOISE, setting.texts)
        ours, theirs = (_score(rng, setting, labels, shared, skill) for skill in (better, _SKILL))
        found = difference(ours, theirs)
        verdicts.append(found.p < LEVEL and (found.value > 0 or not setting.gain))
        scores_held.append(theirs.low <= truth <= theirs.high)
        differences_held.append(found.low <= setting.gain <= found.high)
    shares = {"verdicts": verdicts, "scores_held": scores_held, "gains_held": differences_held}
    return {name: round(100 * fmean(values), 1) for name, values in shares.items()}


def marked_columns(texts: int, sources: int, rounds: int) -> float:
    """Return the percentage of a matrix's columns with any mark, if all its sources are equal."""
    rng, setting = np.random.default_rng([texts, sources]), Setting(texts, seeds=1, spread=0)
    marked = []
    for _ in range(rounds):
        labels, shared = rng.random(texts) < _ABUSIVE, rng.normal(0, _SHARED_NOISE, texts)
        rival, *cells = (_score(rng, setting, labels, shared, _SKILL) for _ in range(sources + 1))
        marked.append(min(holm([difference(cell, rival).p for cell in cells])) < LEVEL)
    return round(100 * fmean(marked), 1)


def _score(
    rng: np.random.Generator, setting: Setting, labels: np.ndarray, shared: Floats, skill: float
) -> Score:
    runs = []
    for own_skill, bias in rng.normal([skill, 0], setting.spread, (setting.seeds, 2)):
        noise = shared + rng.normal(0, _OWN_NOISE, len(labels))
        runs.append(expit(np.where(labels, own_skill, -own_skill) + bias + noise))
    once = np.ones((len(labels), 1))
    values = [weighted_scores(labels, run, once, metrics=[_METRIC])[_METRIC][0] for run in runs]
    resampled = bootstrap.resampled(labels, runs, [0.5] * len(runs), metrics=[_METRIC])
    return Score(fmean(values), resampled[_METRIC], (np.array(values),))


def _true_score(skill: float, spread: float) -> float:
    return float(_of_many_seeds(skill, spread).mean())


def _of_many_seeds(skill: float, spread: float) -> Floats:
    """Each one's score on endless texts."""
    skills, biases = np.random.default_rng(0).normal([skill, 0], spread, (20_000, 2)).T
    hits, alarms = _ABUSIVE * ndtr(skills + biases), (1 - _ABUSIVE) * ndtr(biases - skills)
    scores: Floats = 200 * hits / (hits + alarms + _ABUSIVE)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2000)
    rounds = parser.parse_args().rounds
    settings = [Setting(300, seeds, spread) for seeds in (3, 5) for spread in (0, 0.1, 0.15, 0.5)]
    settings += [Setting(99, 3, 0.15), Setting(1000, 3, 0.15)]
    settings += [Setting(300, 5, spread, gain=8) for spread in (0.05, 0.1, 0.15)]
    missed = []
    for setting in settings:
        sd = round(float(_of_many_seeds(_SKILL, setting.spread).std()), 1)
        found = simulate(setting, rounds)
        print(json.dumps(vars(setting) | {"seed_sd": sd} | found), flush=True)
        false_verdicts = 0 if setting.gain else found["verdicts"]
        held = min(found["scores_held"], found["gains_held"])
        if false_verdicts > _MOST_FALSE_VERDICTS or held < _FEWEST_HELD:
            missed.append(setting)
    marked = marked_columns(texts=500, sources=12, rounds=rounds)
    print(json.dumps({"matrix_columns_with_a_false_mark": marked}))
    if marked > _MOST_FALSE_VERDICTS:
        sys.exit("Too many columns of a matrix have a false mark.")
    if missed:
        sys.exit(f"These miss the bounds: {missed}")


if __name__ == "__main__":
    main()
