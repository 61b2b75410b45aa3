"""`xhate serve` with native German posts: alone, with 32 clients, and overloaded until SIGTERM.

The clients share the machine with the server.
usage: python -m benchmarks.serve MODEL --data-dir DIR [--overload-seconds 300]
"""

import argparse
import asyncio
import itertools
import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import xhate_ray
from benchmarks.predict import german_posts

_POSTS_ALONE, _CLIENTS, _OVERLOADING_CLIENTS = 300, 32, 400


async def _ask(port: int, text: str) -> int | str:
    """The status; `refused` without a connection; `lost` if one ended without an answer."""
    body = json.dumps({"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}})
    top = f"POST /v1alpha1/comments:analyze HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        return "refused"
    try:
        writer.write((top + body).encode())
        answer = await reader.read()
    except OSError:
        answer = b""
    writer.close()
    return int(answer.split()[1]) if answer else "lost"


async def _client(port: int, texts: Iterator[str], outcomes: Counter[int | str]) -> None:
    for text in texts:
        outcomes[status := await _ask(port, text)] += 1
        if status == "refused":
            return
        if status == 429:
            await asyncio.sleep(1)  # As Retry-After asks.


async def _measure(
    server: psutil.Popen, port: int, texts: list[str], overload_seconds: float
) -> dict[str, Any]:
    waits = []
    for text in texts[:_POSTS_ALONE]:
        began = time.perf_counter()
        assert await _ask(port, text) == 200
        waits.append(1000 * (time.perf_counter() - began))
    outcomes, queue, began = Counter[int | str](), iter(texts), time.perf_counter()
    await asyncio.gather(*(_client(port, queue, outcomes) for _ in range(_CLIENTS)))
    rate = outcomes[200] / (time.perf_counter() - began)

    outcomes, endless, megabytes = Counter[int | str](), itertools.cycle(texts), []
    clients = asyncio.gather(
        *(_client(port, endless, outcomes) for _ in range(_OVERLOADING_CLIENTS))
    )
    for _ in range(5):
        await asyncio.sleep(overload_seconds / 5)
        megabytes.append(server.memory_info().rss // 2**20)
    server.terminate()
    await clients
    return {
        "median_ms": round(float(np.median(waits))),
        "p95_ms": round(float(np.percentile(waits, 95))),
        "with_32_clients": round(rate, 1),
        "overload": {str(status): count for status, count in outcomes.items()},
        "megabytes": megabytes,
        "exit_code": server.wait(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder that `xhate export` wrote")
    parser.add_argument("--data-dir", type=Path, required=True, help="it holds native/de.*.tsv.gz")
    parser.add_argument("--overload-seconds", type=float, default=300)
    arguments = parser.parse_args()
    texts = list(german_posts(arguments.data_dir, "test").texts)
    predictor = xhate_ray.load(arguments.model)
    predictor.predict(texts[:8])
    began = time.perf_counter()
    predictor.predict(texts)
    offline = len(texts) / (time.perf_counter() - began)
    del predictor
    words = [sys.executable, "-m", "xhate_ray", "serve", arguments.model, "--port", "0"]
    with psutil.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.findall(r":(\d+)", server.stdout.readline())[0])
            result = asyncio.run(_measure(server, port, texts, arguments.overload_seconds))
        finally:
            if server.poll() is None:
                server.kill()
    share = round(result["with_32_clients"] / offline, 2)
    print(json.dumps({"offline": round(offline, 1), "share_of_offline": share} | result))


if __name__ == "__main__":
    main()
