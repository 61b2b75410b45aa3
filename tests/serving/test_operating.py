"""Watching a server, and swapping its model."""

import http.client
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import xhate_ray
from tests.helpers import FORMAT_1, FORMAT_3
from tests.processes import wait_for
from tests.serving.client import ANALYZE, call, comment, serving

pytestmark = pytest.mark.filterwarnings(
    "ignore::xhate_ray.predicting.answers.UnknownLanguageWarning"
)


def fetched(port, path):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response, response.read().decode()


def metrics(text):
    samples = (x for family in text_string_to_metric_families(text) for x in family.samples)
    return {(one.name, *one.labels.values()): one.value for one in samples}


def test_metrics_need_the_key_and_hold_nothing_that_a_client_has_sent():
    with serving(xhate_ray.load(FORMAT_3 / "export"), "k") as port:
        call(
            port, "/predict?key=k", {"texts": ["private one", "private two", ""], "language": "en"}
        )
        call(port, "/predict?key=k", {"texts": ["private"], "language": "qqq"})
        call(port, f"{ANALYZE}?key=k", comment(" "))
        call(port, "/private?key=k")
        refused, _ = fetched(port, "/metrics")
        response, text = fetched(port, "/metrics?key=k")
        health = call(port, "/health")[1]
    found = metrics(text)
    assert (refused.status, "private" in text, "qqq" in text) == (401, False, False)
    assert found["xhate_requests_total", "/predict", "200"] == 2
    assert found["xhate_request_seconds_count", "other"] == 1
    assert [found["xhate_refusals_total", x] for x in ("400", "401", "404")] == [1, 1, 1]
    assert found["xhate_probability_count", "en"] == 2
    assert sum(n for key, n in found.items() if key[0] == "xhate_actions_total") == 3
    assert found["xhate_queue",] == 0
    assert found["xhate_served_info", health["model"], health["policy"]] == 1
    for one in refused, response:
        assert [one.getheader(f"x-{x}-digest") for x in ("model", "policy")] == [*health.values()][
            1:
        ]


@pytest.mark.slow
def test_a_signal_swaps_the_model_and_a_damaged_one_leaves_the_old_serving():
    folders = {"fast": FORMAT_3 / "export", "exact": FORMAT_1 / "export"}
    texts, link, log = ["Good day to you. And more."] * 3, Path("current"), Path("log")
    expected = {}
    for name, source in folders.items():
        expected[name] = xhate_ray.load(shutil.copytree(source, name)).predict(texts)[0].probability
    link.symlink_to("fast")
    words = [sys.executable, "-m", "xhate_ray", "serve", "current", "--port", "0"]
    with (
        log.open("w") as errors,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors) as server,
    ):
        port, replies, asking = int(re.findall(rb":(\d+)", server.stdout.readline())[0]), [], True

        def ask():
            while asking:
                replies.append(call(port, "/predict", {"texts": texts}))

        def swap(target):
            link.unlink()
            link.symlink_to(target)
            lines = log.read_text().count("serving")
            server.send_signal(signal.SIGHUP)
            wait_for(lambda: log.read_text().count("serving") > lines)
            return call(port, "/health")[1]

        try:
            with ThreadPoolExecutor(2) as clients:
                try:
                    asked = [clients.submit(ask) for _ in range(2)]
                    first = call(port, "/health")[1]
                    Path("fast/policy.toml").write_text("threshold = 0.5\nhide = 2")
                    assert swap("fast") == first
                    Path("fast/policy.toml").write_text("threshold = 0.5\nhide = 0.9")
                    second = swap("fast")
                    for weights in Path("fast").glob("encoder.onnx*"):
                        weights.write_bytes(b"")
                    assert swap("fast") == swap("nowhere") == second
                    third = swap("exact")
                    Path("exact/model.safetensors").write_bytes(b"")
                    assert swap("exact") == third
                finally:
                    asking = False
            assert [one.result() for one in asked] == [None, None]
        finally:
            server.terminate()
    assert (first["model"] == second["model"], first["policy"] == second["policy"]) == (True, False)
    assert "line 2: hide is a probability" in log.read_text()
    by_digest = {first["model"]: expected["fast"], third["model"]: expected["exact"]}
    for status, reply in replies:
        assert status == 200
        found = [answer["probability"] for answer in reply["answers"]]
        # The new policy has none of the old one's offsets.
        if reply["policy"] != second["policy"]:
            assert found == pytest.approx([by_digest[reply["model"]]] * 3, abs=1e-5)
    assert server.returncode == 0
