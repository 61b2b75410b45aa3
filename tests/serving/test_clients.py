"""The Perspective route, called as its real clients call it."""

import http.client
import json
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial

import httplib2
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from hypothesis import given
from hypothesis import strategies as st

import xhate_ray
from tests.helpers import FORMAT_1, FORMAT_3, command
from tests.serving.client import ANALYZE, call, comment, serving
from xhate_ray import XhateError
from xhate_ray.predicting.exports import read_export
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.scoring.policy import Policy
from xhate_ray.serving.models import Served
from xhate_ray.serving.perspective import rescaled
from xhate_ray.serving.server import server_for

MODEL, KEY = FORMAT_1 / "export", "s3cret"
TEXTS = ["good day", "bad day, you fool", "schön 🙂", "a\r\n--b\r\n\r\nc"]


@pytest.fixture(scope="module")
def predictor():
    """Its German threshold flags some of the texts, and its general one none."""
    own = sorted(answer.probability for answer in xhate_ray.load(MODEL).predict(TEXTS))
    policy = Policy(0.999).with_threshold("de", (own[1] + own[2]) / 2)
    return Predictor(replace(read_export(MODEL), policy=policy))


@pytest.fixture(scope="module")
def port(predictor):
    with serving(predictor, KEY) as port:
        yield port


def googles_client(port, key=KEY):
    return discovery.build(
        "commentanalyzer",
        "v1alpha1",
        developerKey=key,
        discoveryServiceUrl=f"http://127.0.0.1:{port}/$discovery/rest?version=v1alpha1",
        static_discovery=False,
        cache_discovery=False,
        http=httplib2.Http(proxy_info=None),
    )


def score(reply):
    return reply["attributeScores"]["TOXICITY"]["summaryScore"]["value"]


def test_googles_client_gets_the_same_scores_singly_and_in_a_batch(port):
    found = {}
    with googles_client(port) as client:
        alone = [score(client.comments().analyze(body=comment(x)).execute()) for x in TEXTS]
        batch = client.new_batch_http_request(lambda name, *outcome: found.update({name: outcome}))
        # HELM names each part by its text, and sends more than may wait at once.
        names = [f"{text} {'long ' * 30}{number}" for number, text in enumerate(TEXTS * 40)]
        for name, text in zip(names, TEXTS * 40, strict=True):
            batch.add(client.comments().analyze(body=comment(text)), request_id=name)
        batch.add(client.comments().analyze(body=comment(" ")), request_id="empty")
        batch.add(client.comments().suggestscore(body={"clientToken": "t"}), request_id="told")
        batch.execute()
    assert len(set(alone)) > 2
    assert [score(found[name][0]) for name in names] == pytest.approx(alone * 40, abs=1e-5)
    assert (found["empty"][0], found["empty"][1].status_code) == (None, 400)
    assert found["told"] == ({"clientToken": "t"}, None)


def test_helms_batch_of_long_chinese_texts_is_answered_part_by_part(port):
    found, texts = {}, [f"{number}{'好' * 910}" for number in range(99)] + ["好" * 7000]
    with googles_client(port) as client:
        batch = client.new_batch_http_request(lambda name, *outcome: found.update({name: outcome}))
        for text in texts:
            batch.add(client.comments().analyze(body=comment(text)), request_id=text)
        batch.execute()
    assert all(0 < score(found[text][0]) < 1 for text in texts[:-1])
    assert "too long" in str(found[texts[-1]][1])


def test_only_a_few_large_batches_are_read_at_once(port, monkeypatch):
    large, kind = b" " * 1_100_000, {"Content-Type": "multipart/mixed; boundary=b"}
    monkeypatch.setattr("xhate_ray.serving.gate._LARGE_BATCHES_AT_ONCE", 1)
    assert [call(port, "/batch", large, **kind)[0] for _ in range(2)] == [400, 400]
    monkeypatch.setattr("xhate_ray.serving.gate._LARGE_BATCHES_AT_ONCE", 0)
    assert call(port, "/batch", large, **kind)[0] == 429


def test_googles_fields_choose_the_parts_of_an_answer(port):
    found = []
    with googles_client(port) as client:
        analyze = partial(client.comments().analyze, body=comment("a"), quotaUser="ann")
        whole = analyze().execute()
        fields = "languages,attributeScores/*(summaryScore/value,spanScores(begin,end))"
        batch = client.new_batch_http_request(lambda _, reply, error: found.append(reply))
        batch.add(analyze(fields=fields))
        batch.execute()
        found.append(analyze(fields=fields).execute())
        for malformed in ("a(b", "a,", "a)", "a(b)c", "(a)", "a//b", "a()"):
            with pytest.raises(HttpError, match="fields is malformed"):
                analyze(fields=malformed).execute()
    toxicity = {"summaryScore": {"value": score(whole)}, "spanScores": [{"begin": 0, "end": 1}]}
    assert found == [{"attributeScores": {"TOXICITY": toxicity}, "languages": ["und"]}] * 2


def test_a_language_that_is_no_code_is_refused_on_every_route_that_believes_it(port, capsys):
    statuses = {
        language: call(port, f"/predict?key={KEY}", {"texts": ["a"], "language": language})[0]
        for language in ("german", "de ch", "DE", "pt_BR", "fil", "mixed", "")
    }
    assert [language for language, status in statuses.items() if status != 200] == [
        "german",
        "de ch",
    ]
    with pytest.raises(XhateError, match='"german" is no code'):
        xhate_ray.load(MODEL).predict(["a"], "German")
    assert "is no code" in command(capsys, "predict", MODEL, "a.txt", "--language", "german")[2]


@pytest.mark.slow
def test_an_opentelemetry_provider_records_no_key():
    program = f"""
from fastapi.testclient import TestClient
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
import xhate_ray
from xhate_ray.serving.app import create_app
from xhate_ray.serving.models import Served
from xhate_ray.serving.service import Service

trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter()))
service = Service(Served.of(xhate_ray.load("{FORMAT_3}/export")), 0.8)
with TestClient(create_app(service, "{KEY}")) as client:
    with trace.get_tracer("test").start_as_current_span("recorded"):
        client.post("/predict?key={KEY}", json={{"texts": ["a"]}}).raise_for_status()
"""
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout
    assert (b"recorded" in said, KEY.encode() in said) == (True, False)


def test_a_batch_needs_the_key_as_any_request_does(port):
    with googles_client(port, "wrong") as wrong, googles_client(port) as right:
        batch = right.new_batch_http_request()
        for client in (right, wrong):
            batch.add(client.comments().analyze(body=comment("a")))
        for request in (batch, wrong.comments().analyze(body=comment("a"))):
            with pytest.raises(HttpError, match="key is missing or wrong"):
                request.execute()


@pytest.mark.parametrize("body", [b"", b"--b\r\n\r\n", b"--b\r\n\r\n\xff\r\n--b--", b"{}"])
def test_a_malformed_batch_is_refused(body, port):
    kind = {"Content-Type": "multipart/mixed; boundary=b"}
    assert call(port, f"/batch?key={KEY}", body, **kind)[0] == 400


def test_the_discovery_document_leads_back_through_a_proxy(port):
    proxy = {"Host": "filter.example.org", "X-Forwarded-Proto": "https"}
    status, found = call(port, "/$discovery/rest?version=v1alpha1", **proxy)
    assert (status, found["rootUrl"]) == (200, "https://filter.example.org/")


def test_coral_flags_at_its_default_threshold_what_the_model_flags(port, predictor):
    for language, flags in (("de", 2), ("en", 0)):
        requests = [comment(text, doNotStore=True, languages=[language]) for text in TEXTS]
        scores = [score(call(port, f"{ANALYZE}?key={KEY}", body)[1]) for body in requests]
        ours = [answer.abusive for answer in predictor.predict(TEXTS, "de")] if flags else [0] * 4
        assert [value > 0.8 for value in scores] == ours
        assert sum(ours) == flags


def test_discourse_is_answered_twice_on_one_connection_that_outlasts_its_minute(port, predictor):
    wanted = {"TOXICITY": {"scoreType": "PROBABILITY"}}
    body = comment("good day", requestedAttributes=wanted, doNotStore=True, sessionId="site_1")
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        sockets = set()
        for _ in range(2):
            kind = {"Accept": "*/*", "Content-Type": "application/json"}
            connection.request("POST", f"{ANALYZE}?key={KEY}", json.dumps(body), kind)
            assert 0 < score(json.loads(connection.getresponse().read())) < 1
            sockets.add(connection.sock.getsockname())
    assert len(sockets) == 1
    assert server_for(Served.of(predictor), None, 0.8).config.timeout_keep_alive > 60


def test_googles_rules_for_nulls_keys_and_unsupported_attributes_hold(port):
    def ask(body):
        return call(port, ANALYZE, body, **{"x-goog-api-key": KEY})

    nulls = dict.fromkeys(["languages", "context", "spanAnnotations", "dropUnsupportedAttributes"])
    body = comment("a", requestedAttributes={"TOXICITY": {"scoreType": None}}, **nulls)
    body["comment"]["type"] = None
    plain = ask(comment("a"))
    assert plain[0] == 200
    assert ask(body) == plain
    both = {"THREAT": {}, "TOXICITY": None}
    assert ask(comment("a", requestedAttributes=both, dropUnsupportedAttributes=True)) == plain
    lacking = comment("a", requestedAttributes={"THREAT": {}}, dropUnsupportedAttributes=True)
    assert ask(lacking) == (200, {"languages": ["und"], "detectedLanguages": ["und"]})


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 1), st.floats(0.01, 0.99))
def test_rescaling_keeps_the_order_and_every_flag(one, other, ours, theirs):
    low, high = (rescaled(x, ours, theirs) for x in sorted([one, other]))
    assert 0 <= low <= high <= 1
    assert (high > theirs) == (high >= theirs) == (max(one, other) >= ours)


def test_the_clients_threshold_is_a_score(capsys):
    assert "between 0 and 1" in command(capsys, "serve", MODEL, "--perspective-threshold", 80)[2]
