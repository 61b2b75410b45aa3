"""The quick recipe's time and memory: to WUL's tables, and for 150 few-shot runs once encoded.

Memory is the sum over the command and all of Ray's processes, with shared pages counted once.
Run docs/results/gather.sh first.
usage: python -m benchmarks.quick OUT
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

_EXPERIMENT = Path(__file__).parents[1] / "docs" / "results" / "quick.toml"


def _timed(out: Path, *options: str) -> dict[str, float]:
    words = [sys.executable, "-m", "xhate_ray", "run", str(_EXPERIMENT), "--local", *options]
    began, peak = time.perf_counter(), 0
    with psutil.Popen([*words, "--out", str(out)], stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                processes = (run, *run.children(recursive=True))
                peak = max(peak, sum(process.memory_full_info().pss for process in processes))
            time.sleep(1)
    assert run.returncode == 0
    return {"seconds": round(time.perf_counter() - began), "peak_gb": round(peak / 1e9, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new results folder")
    out = parser.parse_args().out
    result = {"to_wul": _timed(out, "--test", "wul", "--shots", "0")}
    _timed(out, "--test", "native", "--shots", "all")  # It encodes them.
    result["few_shot"] = _timed(out, "--test", "native")
    print(json.dumps(result))


if __name__ == "__main__":
    main()
