"""What --prune would have saved and lost, replayed on the dev curves of finished, unpruned grids.

Each seed and fold of a group is one grid. Its trials run one at a time, in a pruned sweep's order.
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from xhate_ray.planning.selection import Scores, is_hopeless
from xhate_ray.recipes.paper.recipe import FinetuningSettings
from xhate_ray.store.folder import ResultsFolder

RECORDED = Path(__file__).with_name("dev_curves.jsonl")
AXES = ("lr", "dropout", "batch_size")
ORDERS = 500
Trial = dict[str, Any]


def replay(curves: list[Scores], grace: int) -> dict[str, float]:
    """Evaluations stand for updates: in one grid they are evenly spaced."""
    seen: list[Scores] = []
    finished = []
    for curve in curves:
        stops = (n for n in range(1, len(curve)) if is_hopeless(curve[:n], seen, grace))
        seen.append(curve[: next(stops, len(curve))])
        if seen[-1] == curve:
            finished.append(curve)
    return {
        "pruned": len(curves) - len(finished),
        "share_of_updates": round(sum(map(len, seen)) / sum(map(len, curves)), 2),
        "dev_f1": round(max(map(max, finished)), 1),
        "dev_f1_unpruned": round(max(map(max, curves)), 1),
    }


def in_order(trials: list[Trial]) -> list[Scores]:
    return [trial["curve"] for trial in sorted(trials, key=lambda trial: -trial["lr"])]


def reordered(trials: list[Trial], grace: int) -> dict[str, float]:
    """The order among trials of one learning rate is arbitrary, and decides who has rivals."""
    rng = random.Random(0)
    runs = [replay(in_order(rng.sample(trials, len(trials))), grace) for _ in range(ORDERS)]
    losses = [round(run["dev_f1_unpruned"] - run["dev_f1"], 1) for run in runs]
    return {
        "most_updates": max(run["share_of_updates"] for run in runs),
        "median_f1_lost": median(losses),
        "most_f1_lost": max(losses),
    }


def trials_in(out: Path) -> Iterator[Trial]:
    folder = ResultsFolder.existing(out)
    for group in folder.sweep().groups:
        for step in (step for point in group.points for step in point):
            yield {
                "group": group.label,
                **{name: getattr(step, name) for name in ("seed", "fold", *AXES)},
                "curve": [round(score, 3) for score in folder.record(step).dev_curve],
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "out", type=Path, nargs="*", help=f"results folders (default: {RECORDED.name})"
    )
    parser.add_argument("--grace", type=int, default=FinetuningSettings().prune_grace)
    parser.add_argument("--record", action="store_true", help=f"rewrite {RECORDED.name}")
    options = parser.parse_args()
    if options.out:
        trials = [trial for out in options.out for trial in trials_in(out)]
    else:
        trials = [json.loads(line) for line in RECORDED.read_text().splitlines()]
    if options.record:
        RECORDED.write_text("".join(json.dumps(trial) + "\n" for trial in trials))
    grids = defaultdict(list)
    for trial in trials:
        grids[trial["group"], trial["seed"], trial["fold"]].append(trial)
    for (group, seed, fold), grid in grids.items():
        name = {"group": group, "seed": seed, "fold": fold, "points": len(grid)}
        others = {"in_other_orders": reordered(grid, options.grace)}
        print(json.dumps(name | replay(in_order(grid), options.grace) | others))


if __name__ == "__main__":
    main()
