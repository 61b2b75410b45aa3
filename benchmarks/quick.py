"""The quick recipe's time and memory: to WUL's tables, and for 150 few-shot runs once encoded.

Run docs/results/gather.sh first.
usage: python -m benchmarks.quick OUT
"""

import argparse
import json
from pathlib import Path

from benchmarks.timing import timed_run

_EXPERIMENT = Path(__file__).parents[1] / "docs" / "results" / "quick.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new results folder")
    out = parser.parse_args().out
    only_wul = "--test", "wul", "--shots", "0", "--allow-unused-files"
    result = {"to_wul": timed_run(_EXPERIMENT, out, *only_wul)}
    timed_run(_EXPERIMENT, out, "--test", "native", "--shots", "all")  # It encodes them.
    result["few_shot"] = timed_run(_EXPERIMENT, out, "--test", "native")
    print(json.dumps(result))


if __name__ == "__main__":
    main()
