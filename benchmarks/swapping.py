"""Swap a server's model 20 times under 32 clients, and count failed requests and memory.

The link points in turn to the export and to a copy that counts as another model.
usage: python -m benchmarks.swapping MODEL --data-dir DIR
"""

import argparse
import itertools
import json
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import psutil

from benchmarks.timing import XHATE
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading

_CLIENTS, _SWAPS, _SECONDS_TO_SETTLE = 32, 20, 20


class _Clients:
    def __init__(self, address: str, texts: Sequence[str]) -> None:
        self._address, self._texts = address, itertools.cycle(texts)
        self._direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.outcomes, self.waits = Counter[str](), list[float]()
        self.model, self.stop = "", threading.Event()

    def ask(self) -> None:
        while not self.stop.is_set():
            began, body = time.perf_counter(), json.dumps({"texts": [next(self._texts)]}).encode()
            try:
                with self._direct.open(f"{self._address}/predict", body) as response:
                    self.model = json.load(response)["model"]
                self.outcomes["answered"] += 1
            except OSError as error:
                self.outcomes[str(error)] += 1
            self.waits.append(time.perf_counter() - began)


def _megabytes(server: psutil.Process) -> float:
    """Return the median over some seconds, the first half of which lets the server settle."""
    found = []
    for _ in range(_SECONDS_TO_SETTLE):
        time.sleep(1)
        found.append(server.memory_info().rss / 1e6)
    return float(median(found[len(found) // 2 :]))


def _swap(server: psutil.Popen, clients: _Clients, link: Path, target: Path) -> None:
    before = clients.model
    link.with_name("new").symlink_to(target)
    link.with_name("new").replace(link)
    server.send_signal(signal.SIGHUP)
    while clients.model == before:
        time.sleep(0.1)
    time.sleep(2)  # The old model's last answers arrive.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder that `xhate export` wrote")
    parser.add_argument("--data-dir", type=Path, required=True, help="it holds native/")
    arguments = parser.parse_args()
    texts = read_table(str(arguments.data_dir / "native/de.test.tsv.gz"), Reading()).data.texts
    with tempfile.TemporaryDirectory() as scratch:
        first, link = arguments.model.resolve(), Path(scratch, "current")
        second = shutil.copytree(first, Path(scratch, "second"))
        (second / "note.txt").write_text("This gives the copy another digest.")
        link.symlink_to(first)
        words = [*XHATE, "serve", str(link), "--port", "0"]
        with psutil.Popen(words, stdout=subprocess.PIPE, text=True) as server:
            clients = _Clients(re.findall(r"http\S+", server.stdout.readline())[0], texts)
            with ThreadPoolExecutor(_CLIENTS) as pool:
                try:
                    for _ in range(_CLIENTS):
                        pool.submit(clients.ask)
                    before, calm = _megabytes(server), len(clients.waits)
                    for target in itertools.islice(itertools.cycle([second, first]), _SWAPS):
                        _swap(server, clients, link, target)
                    after = _megabytes(server)
                finally:
                    clients.stop.set()
            server.terminate()
    waits = {"slowest_before": max(clients.waits[:calm]), "slowest": max(clients.waits)}
    memory = {"megabytes_before": round(before), "megabytes_after": round(after)}
    print(json.dumps(dict(clients.outcomes) | memory | {k: round(x, 2) for k, x in waits.items()}))


if __name__ == "__main__":
    main()
