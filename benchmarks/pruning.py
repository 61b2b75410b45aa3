"""What --prune would have saved and lost, replayed on the dev curves of finished, unpruned grids.

Each seed of each group is one grid. Its trials run one at a time, in the order of a pruned sweep.
"""

import argparse
import json
from pathlib import Path

from xhate_ray import Experiment
from xhate_ray.pruning import is_hopeless
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.store.records import Record


def replay(records: list[Record], grace: int) -> dict[str, float]:
    """Evaluations stand for updates: in one grid they are evenly spaced."""
    seen: list[list[float]] = []
    winners = []
    for curve in (record.dev_curve for record in records):
        stops = (n for n in range(1, len(curve)) if is_hopeless(curve[:n], seen, grace))
        seen.append(curve[: next(stops, len(curve))])
        winners += [max(curve)] * (seen[-1] == curve)
    whole = sum(len(record.dev_curve) for record in records)
    return {
        "share_of_updates": round(sum(map(len, seen)) / whole, 2),
        "dev_f1": round(max(winners), 1),
        "dev_f1_unpruned": round(max(record.dev_score for record in records), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, nargs="+", help="results folders")
    parser.add_argument("--grace", type=int, default=Experiment().prune_grace)
    options = parser.parse_args()
    for folder in map(ResultsFolder.existing, options.out):
        for group in folder.sweep().groups:
            for steps in zip(*group.points, strict=True):
                records = [folder.record(s) for s in sorted(steps, key=lambda step: -step.lr)]
                grid = {"group": group.label, "seed": steps[0].seed, "points": len(steps)}
                print(json.dumps(grid | replay(records, options.grace)))


if __name__ == "__main__":
    main()
