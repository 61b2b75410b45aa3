"""Time and peak memory of `xhate data check` and, given an exported model, of `xhate predict`.

Each runs at two sizes, on made-up texts with commas, quotes and line breaks.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from wordfreq import top_n_list

_PEAK_OF = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def write_table(path: Path, rows: int, words_a_text: int) -> None:
    words, rng = [*top_n_list("en", 3000), *["well,", '"so"', "end\n"] * 30], random.Random(0)
    with path.open("w", encoding="utf-8", newline="") as file:
        texts = (" ".join(rng.choices(words, k=words_a_text)) for _ in range(rows))
        csv.writer(file).writerows([("text", "label"), *((t, rng.getrandbits(1)) for t in texts)])


def measure(*words: object) -> dict[str, float]:
    # Through a small process, as a direct child would start with this one's peak.
    command = [sys.executable, "-c", _PEAK_OF, sys.executable, "-m", "xhate_ray", *map(str, words)]
    began = time.perf_counter()
    peak = int(subprocess.check_output(command))
    return {"seconds": round(time.perf_counter() - began, 1), "peak_mb": peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="a folder that `xhate export` wrote")
    model = parser.parse_args().model
    runs: list[tuple[tuple[object, ...], int, int]] = [(("data", "check"), 100_000, 30)]
    if model:
        runs.append((("predict", model), 2000, 8))
    with tempfile.TemporaryDirectory() as scratch:
        for command, least, words_a_text in runs:
            for rows in (least, 10 * least):
                write_table(path := Path(scratch, "texts.csv"), rows, words_a_text)
                size = {
                    "command": command[0],
                    "rows": rows,
                    "file_mb": os.path.getsize(path) // 10**6,
                }
                print(json.dumps(size | measure(*command, path)), flush=True)


if __name__ == "__main__":
    main()
