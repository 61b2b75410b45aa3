import http.client
import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import psutil
import pytest

import xhate_ray
from tests.helpers import FORMAT_1, command
from tests.processes import free_port, started, wait_for
from tests.serving.client import ANALYZE, call, comment, serving
from xhate_ray.predicting.exports import read_export
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.reading.reader import PROTOCOL
from xhate_ray.serving import app, batcher, connections
from xhate_ray.serving.gate import WRONG_KEY
from xhate_ray.serving.messages import malformed

MODEL = FORMAT_1 / "export"


@pytest.fixture(scope="module")
def port():
    with serving(xhate_ray.load(MODEL)) as port:
        yield port


@pytest.fixture
def held():
    """A real model whose batches wait their turn: (port, their sizes, what lets one pass)."""
    predictor, sizes, passes = xhate_ray.load(MODEL), [], threading.Semaphore(0)
    probabilities = predictor.probabilities

    def when_allowed(windows):
        sizes.append(len(windows))
        passes.acquire()
        return probabilities(windows)

    predictor.probabilities = when_allowed
    read, predictor.arrived = predictor.read, []
    predictor.read = lambda *given: (read(*given), predictor.arrived.append(1))[0]
    with serving(predictor) as port, ThreadPoolExecutor(16) as clients:
        try:
            yield port, clients, predictor.arrived, sizes, passes
        finally:
            passes.release(10_000)


def test_corals_two_requests_are_answered_in_perspectives_shapes(port):
    body = comment("good day 🙂", doNotStore=True, languages=["en"], clientToken="c1")
    status, found = call(port, f"{ANALYZE}?key=unused", body)
    score = found["attributeScores"]["TOXICITY"]["summaryScore"]
    assert (status, score["type"], 0 < score["value"] < 1) == (200, "PROBABILITY", True)
    assert found == {
        "attributeScores": {
            "TOXICITY": {
                "summaryScore": score,
                "spanScores": [{"begin": 0, "end": 11, "score": score}],
            }
        },
        "languages": ["en"],
        "detectedLanguages": ["und"],
        "clientToken": "c1",
    }
    suggestion = {
        "comment": {"text": "good day"},
        "context": {"entries": [{"text": '{"url": "https://example.org/a"}'}]},
        "attributeScores": {"TOXICITY": {"summaryScore": {"value": 0}}},
        "communityId": "Coral:https://example.org",
        "clientToken": "comment:1",
    }
    found = call(port, "/v1alpha1/comments:suggestscore", suggestion)
    assert found == (200, {"clientToken": "comment:1"})
    above = comment("good day", requestedAttributes={"TOXICITY": {"scoreThreshold": 1}})
    assert "attributeScores" not in call(port, ANALYZE, above)[1]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (comment(" "), "COMMENT_EMPTY"),
        (comment("ö" * 10_241), "COMMENT_TOO_LONG"),
        (comment("a", requestedAttributes={}), "NO_REQUESTED_ATTRIBUTES"),
        (comment("a", requestedAttributes={"TOXICITY": {}, "THREAT": {}}), "INVALID_REQUEST"),
        (comment(["private"]), "INVALID_REQUEST"),
        (b'{"comment": "private', "INVALID_REQUEST"),
        (b"\xff\xfe\x00", "INVALID_REQUEST"),
        (b"[" * 100_000, "INVALID_REQUEST"),
    ],
    ids=range(8),
)
def test_a_bad_comment_gets_perspectives_error_and_no_score(body, kind, port):
    status, found = call(port, ANALYZE, body)
    assert (status, [*found], found["error"]["status"]) == (400, ["error"], "INVALID_ARGUMENT")
    assert found["error"]["details"][0]["errorType"] == kind
    assert "private" not in json.dumps(found)


def test_sizes_are_bounded_and_odd_texts_are_answered(port):
    for body in ({"texts": ["a"] * 257}, {"texts": ["a" * 100_001]}, b" " * 1_000_001):
        assert call(port, "/predict", body)[0] == 413
    status, found = call(port, "/predict", {"texts": ["", "half \ud83d", "\0"]})
    assert (status, [one["windows"] for one in found["answers"]]) == (200, [0, 1, 1])
    assert call(port, "/predict", {"texts": []})[1]["answers"] == []
    assert "texts" in call(port, "/predict", {"text": "a"})[1]["error"]["message"]
    assert {"/predict", "/health", ANALYZE} <= set(call(port, "/openapi.json")[1]["paths"])
    assert call(port, "/docs")[0] == 404, "that page loads scripts from other hosts"


def test_waiting_requests_share_a_batch_and_one_too_many_gets_429(held, monkeypatch):
    monkeypatch.setattr(batcher, "MOST_REQUESTS", 6)
    port, clients, arrived, sizes, passes = held
    texts = [f"good {'day ' * n}" for n in range(6)]
    calls = [clients.submit(call, port, "/predict", {"texts": texts[:1]})]
    wait_for(lambda: sizes)
    calls += [clients.submit(call, port, "/predict", {"texts": [text]}) for text in texts[1:]]
    wait_for(lambda: len(arrived) == 6)
    assert call(port, "/predict", {"texts": ["a"]})[1]["error"]["status"] == "RESOURCE_EXHAUSTED"
    assert call(port, "/health")[1]["status"] == "ok"
    passes.release(2)
    found = [one.result()[1]["answers"][0]["probability"] for one in calls]
    alone = [answer.probability for answer in xhate_ray.load(MODEL).predict(texts)]
    assert (sizes, found) == ([1, 5], pytest.approx(alone, abs=1e-6))


def test_a_small_request_overtakes_a_large_one_and_a_client_that_left_costs_nothing(held):
    port, clients, arrived, sizes, passes = held
    body = json.dumps({"texts": ["good day " * 10_000]})
    with socket.create_connection(("127.0.0.1", port)) as large:
        top = f"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"
        large.sendall((top + body).encode())
        wait_for(lambda: sizes)
        small = clients.submit(call, port, "/predict", {"texts": ["good day"]})
        wait_for(lambda: len(arrived) == 2)
        passes.release(2)
        assert small.result()[0] == 200
    for _ in range(3):  # Each takes the server a turn, in which it hears that the client has left.
        call(port, "/health")
    passes.release(10_000)
    assert call(port, "/predict", {"texts": ["a"]})[0] == 200
    assert len(sizes) <= 5, "the large one alone has over 100 batches"


def test_beyond_loopback_it_needs_a_key_and_a_taken_port_is_named(capsys, monkeypatch, port):
    monkeypatch.delenv("XHATE_API_KEY", raising=False)
    assert "needs a key" in command(capsys, "serve", MODEL, "--host", "0.0.0.0")[2]
    assert "already in use" in command(capsys, "serve", MODEL, "--port", port)[2]


@pytest.mark.slow
def test_the_command_checks_its_key_logs_no_text_and_finishes_on_sigterm(tmp_path):
    port, log, body = free_port(), tmp_path / "log", {"texts": ["private words"]}
    environment = os.environ | {"XHATE_API_KEY": "s3cret"}
    with started(
        "-m", "xhate_ray", "serve", MODEL, "--port", port, log=log, env=environment
    ) as server:
        wait_for(lambda: "Serving at" in log.read_text())
        listening = [c.laddr for c in server.net_connections() if c.status == psutil.CONN_LISTEN]
        assert listening == [("127.0.0.1", port)]
        assert [call(port, f"/predict{query}", body)[0] for query in ("", "?key=%C3%B6")] == [
            401
        ] * 2
        assert call(port, "/predict?key=s3cret", body)[0] == 200
        assert call(port, ANALYZE, comment("private"), Authorization="Bearer s3cret")[0] == 200
        assert call(port, "/health")[0] == 200

        content = json.dumps(body)
        with socket.create_connection(("127.0.0.1", port)) as client:
            headers = f"Host: x\r\nExpect: 100-continue\r\nContent-Length: {len(content)}"
            client.sendall(f"POST /predict?key=s3cret HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            assert b"100 Continue" in client.recv(100)
            server.send_signal(signal.SIGTERM)
            wait_for(lambda: all(c.status != psutil.CONN_LISTEN for c in server.net_connections()))
            client.sendall(content.encode())
            assert b'"probability"' in client.makefile("rb").read()
        assert server.wait(30) == 0
    first, *refusals = log.read_text().splitlines()
    assert first == f"Serving at http://127.0.0.1:{port}  (Ctrl-C stops it)"
    assert refusals == [f"Not answered: 1 more, {n} in all. Error 401: {WRONG_KEY}" for n in (1, 2)]


def test_a_comment_of_invisible_characters_scores_nothing():
    export = read_export(MODEL)
    manifest = replace(export.manifest, reader=PROTOCOL.for_export())
    with serving(Predictor(replace(export, manifest=manifest))) as port:
        status, reply = call(port, ANALYZE, comment("\u200b\u2060"))
    assert (status, reply["attributeScores"]["TOXICITY"]["summaryScore"]["value"]) == (200, 0)


def unfinished(port):
    client = socket.create_connection(("127.0.0.1", port), timeout=30)
    client.sendall(b"POST /predict HTTP/1.1\r\nHost")
    return client


def is_closed(client):
    try:
        return client.recv(1) == b""
    except ConnectionResetError:
        return True


def test_headers_that_never_end_are_cut_off_but_an_idle_client_is_not(monkeypatch, caplog):
    monkeypatch.setattr(connections, "SECONDS_FOR_HEADERS", 0.3)
    with (
        serving(xhate_ray.load(MODEL)) as port,
        closing(http.client.HTTPConnection("127.0.0.1", port)) as idle,
    ):
        idle.request("GET", "/health")
        idle.getresponse().read()
        with unfinished(port) as slow, socket.create_connection(("127.0.0.1", port)) as silent:
            assert is_closed(slow)
            assert is_closed(silent)
        idle.request("GET", "/health")
        assert json.load(idle.getresponse())["status"] == "ok"
        idle.sock.sendall(b"GET /hea")
        assert is_closed(idle.sock)
    assert "3 in all. Error 408" in caplog.text


def test_a_flood_of_connections_displaces_only_its_own(monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 10)
    with serving(xhate_ray.load(MODEL)) as port, ExitStack() as stack:
        kept = stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", port)))
        kept.request("GET", "/health")
        kept.getresponse().read()
        flood = [stack.enter_context(unfinished(port)) for _ in range(60)]
        assert call(port, "/predict", {"texts": ["good day"]})[0] == 200
        assert is_closed(flood[0])
        kept.request("GET", "/health")
        assert kept.getresponse().status == 200


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/predict", {"texts": [0] * 5000}),
        ("/predict", dict.fromkeys(map(str, range(5000)), 0)),
        (ANALYZE, comment("a", languages=[0] * 5000)),
        (ANALYZE, comment("a", requestedAttributes=dict.fromkeys(map(str, range(5000)), 0))),
    ],
    ids=range(4),
)
def test_a_request_with_thousands_of_faults_costs_one_error(path, body, port, monkeypatch):
    counts = []
    monkeypatch.setattr(
        app, "malformed", lambda found: counts.append(len(found)) or malformed(found)
    )
    assert (call(port, path, body)[0], counts) == (400, [1])


def test_health_follows_the_model_through_a_fault_and_back():
    predictor = xhate_ray.load(MODEL)
    working = predictor.probabilities

    def failing(windows):
        raise RuntimeError("CUDA error: unspecified launch failure")

    with serving(predictor) as port:
        for broken in (failing, lambda windows: [x * float("nan") for x in working(windows)]):
            predictor.probabilities = broken
            assert call(port, "/health")[0] == 503
            assert call(port, "/predict", {"texts": ["a"]})[0] == 500
            predictor.probabilities = working
            assert call(port, "/health")[1]["status"] == "ok"


def test_health_tells_a_stuck_model_and_a_client_that_gave_up_is_logged(held, monkeypatch, caplog):
    port, _, _, sizes, _ = held
    body = json.dumps({"texts": ["private words"]})
    with socket.create_connection(("127.0.0.1", port)) as client:
        top = f"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"
        client.sendall((top + body).encode())
        wait_for(lambda: sizes)
    wait_for(lambda: "1 in all. Error 499: The client gave up" in caplog.text)
    monkeypatch.setattr(batcher, "_SECONDS_OF_A_STUCK_BATCH", 0)
    assert call(port, "/health")[0] == 503


def test_each_kind_of_refusal_is_logged_with_its_count_and_nothing_that_was_sent(caplog):
    with serving(xhate_ray.load(MODEL), key="s3cret") as port:
        for number in range(3):
            wanted = {f"private{number}": {}}
            call(port, f"{ANALYZE}?key=s3cret", comment("private", requestedAttributes=wanted))
            call(port, "/predict?key=s3cret", {f"private{number}": 1})
            call(port, f"/private{number}?key=s3cret", {})
            call(port, "/predict?key=private", {})
    totals = [line for line in caplog.messages if "3 in all" in line]
    assert [line.split("Error ")[1][:3] for line in totals] == ["400", "400", "404", "401"]
    assert "private" not in caplog.text
    assert "s3cret" not in caplog.text
