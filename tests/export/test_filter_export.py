"""An exported filter: its sentences, its int8 form, and thresholds from the user's own posts."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient
from scipy.special import logit

import xhate_ray
from tests.helpers import FORMAT_3, command, sample_set, save_table
from tests.sweeps import run_once, with_mlflow
from xhate_ray.errors import XhateError
from xhate_ray.export.agreement import Agreement, Comparison
from xhate_ray.export.choice import choose
from xhate_ray.export.saving import save
from xhate_ray.predicting.exports import read_export
from xhate_ray.report.scores.results import Results
from xhate_ray.serving.app import create_app
from xhate_ray.serving.models import Served
from xhate_ray.serving.service import Service

pytestmark = pytest.mark.filterwarnings("ignore:this model has no offset")
POSTS = [
    text
    for name in ("forum", "reviews")
    for x in ("en", "de", "tr")
    for text in sample_set(f"{name}.{x}.test").texts
]


@pytest.fixture(scope="module")
def trained(filtering, tmp_path_factory):
    """A results folder with sources in English, German and mixed languages, and its export."""
    root, german = tmp_path_factory.mktemp("filter"), sample_set("reviews.de.test")
    texts = [f"{text} {word}" for word in ("ja", "nein", "das") for text in german.texts]
    data = [
        {
            "domain": "chat",
            "language": "de",
            "train": save_table(root / "de.csv", texts, german.labels * 3),
        }
    ]
    sets = {"train": "forum+chat+phrasebook", "source_weights": "phrasebook=0.01", "test": "forum"}
    folder = run_once(filtering, data=data, **sets, out=root / "out")[0].folder
    results = Results(folder)
    save(results, choose(results, {}, None), root / "model")
    return folder.path, root / "model"


@pytest.fixture
def model(trained):
    return shutil.copytree(trained[1], Path("model"))


def flags(folder, texts=POSTS, language=None):
    return [answer.abusive for answer in xhate_ray.load(folder).predict(texts, language)]


def posts_file(texts=POSTS):
    Path("posts.txt").write_text("\n".join(texts), encoding="utf-8")
    return "posts.txt"


def test_an_answer_and_the_perspective_route_place_sentences_in_the_text_as_written(trained):
    predictor = xhate_ray.load(trained[1])
    sentences = ["Cafe\u0301 😀 is go\u200bod.", "You are an idiot!", "Thanks for the idea"]
    text = "  " + "\n\n".join(sentences)
    request = {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}}
    with TestClient(create_app(Service(Served.of(predictor), 0.8), None)) as client:
        plain, spanned = (
            client.post("/v1alpha1/comments:analyze", json=request | more).json()
            for more in ({}, {"spanAnnotations": True})
        )
    assert len(plain["attributeScores"]["TOXICITY"]["spanScores"]) == 1
    spans, units = spanned["attributeScores"]["TOXICITY"]["spanScores"], text.encode("utf-16-le")
    assert [units[2 * x["begin"] : 2 * x["end"]].decode("utf-16-le") for x in spans] == sentences

    answer, single, empty = predictor.predict([text, " Thanks ", ""])
    worst = sentences[np.argmax([span["score"]["value"] for span in spans])]
    assert text[answer.sentence_start : answer.sentence_end] == worst
    assert (single.sentence_start, single.sentence_end, empty.sentence_start) == (1, 7, None)


def test_calm_sentences_cost_an_insult_no_more_than_the_length_discount(trained):
    predictor = xhate_ray.load(trained[1])
    sentences = ["You are an idiot!", "Thanks for the idea.", "It is good."]
    alone = {text: predictor.predict([text], "en")[0].probability for text in sentences}
    # To this model, the insult is whichever it has learnt to score highest.
    first, last, insult = sorted(sentences, key=alone.get)
    text = " ".join([first] * 9 + [insult] + [last] * 9)
    (amid,) = predictor.predict([text], "en")
    named = text[amid.sentence_start : amid.sentence_end]
    assert alone[named] == pytest.approx(alone[insult], abs=1e-6)
    discount = predictor.cutter.reader.length_discount * np.log(19)
    assert logit(amid.probability) >= logit(alone[insult]) - discount - 1e-4


def test_a_disguised_insult_is_answered_like_the_plain_one(trained):
    texts = ["You are an idiot.", "You are an i d i o t.", "Y0u are an 1d10t."]
    plain, *disguised = (x.probability for x in xhate_ray.load(trained[1]).predict(texts, "en"))
    assert disguised == pytest.approx([plain, plain], abs=1e-6)


def test_the_card_lists_each_source(trained):
    card = (trained[1] / "README.md").read_text(encoding="utf-8")
    assert "| chat | de |" in card
    assert "| forum | en |" in card
    assert re.search(r"phrasebook \| mixed .*model-written and model-labelled", card)


def test_a_source_of_mixed_languages_is_no_language_of_the_export(trained):
    assert xhate_ray.load(trained[1]).export.languages == ["en", "de"]


def test_a_file_of_mixed_languages_sets_the_general_threshold(model, capsys):
    assert command(capsys, "calibrate", model, posts_file(), "--flag-rate", "0.1")[0] == 0
    assert np.mean(flags(model)) == pytest.approx(0.1, abs=0.01)

    german = sample_set("reviews.de.test").texts + sample_set("forum.de.test").texts
    command(
        capsys, "calibrate", model, posts_file(german), "--language", "de", "--flag-rate", "0.5"
    )
    before = flags(model, german, "de")
    code, said, _ = command(capsys, "calibrate", model, posts_file(), "--flag-rate", "0.2")
    assert (code, flags(model, german, "de")) == (0, before)
    assert "keeps its own: de" in said

    code, _, said = command(capsys, "calibrate", model, posts_file())
    assert code == 2
    assert "--flag-rate" in said


def test_thresholds_reach_the_next_export_of_the_same_weights(trained, model, capsys):
    command(capsys, "calibrate", model, posts_file(), "--flag-rate", "0.1")
    turkish = sample_set("reviews.tr.test").texts + sample_set("forum.tr.test").texts
    command(
        capsys, "calibrate", model, posts_file(turkish), "--language", "tr", "--flag-rate", "0.5"
    )
    assert (
        command(capsys, "export", trained[0], "next", "--thresholds-from", model, "--force")[0] == 0
    )
    assert flags("next") == flags(model) != flags(trained[1])
    assert {answer.language for answer in xhate_ray.load("next").predict(turkish)} >= {"tr"}


def test_other_weights_flag_as_many_dev_texts(quick, model, capsys):
    command(capsys, "calibrate", model, posts_file(), "--flag-rate", "0.3")
    folder = run_once(quick, test="forum", languages="en")[0].folder
    assert (
        command(capsys, "export", folder.path, "next", "--thresholds-from", model, "--force")[0]
        == 0
    )
    dev = folder.texts("forum.dev").texts
    assert 0 < sum(flags("next", dev, "en")) == sum(flags(model, dev, "en")) < len(dev)


def test_labels_in_mixed_languages_teach_the_head_that_answers_every_language(filtering, capsys):
    labelled = [sample_set(f"reviews.{language}.test") for language in ("de", "tr")]
    texts, labels = labelled[0].texts + labelled[1].texts, labelled[0].labels + labelled[1].labels
    data = [{"domain": "posts", "language": "mixed", "adapt": save_table("a.csv", texts, labels)}]
    folder = run_once(filtering, data=data, test=["posts", "forum"], draws=1)[0].folder
    for target, options in ("first", ["--adapt", "none"]), ("taught", []):
        assert command(capsys, "export", folder.path, target, "--force", *options)[0] == 0
    right = {name: np.mean(np.array(flags(name, texts)) == labels) for name in ("first", "taught")}
    assert right["taught"] > right["first"]
    assert flags("taught", texts) == flags("taught", texts, "en") == flags("taught", texts, "fi")


@pytest.mark.slow
def test_an_int8_export_holds_no_other_weights_and_serves_without_torch(
    trained, capsys, monkeypatch
):
    monkeypatch.setattr("xhate_ray.export.agreement.MOST_POINTS_LOST", 100)  # The model is tiny.
    code, said, _ = command(capsys, "export", trained[0], "small", "--int8", "--force")
    assert code == 0
    assert "By language: de " in said
    assert not Path("small/model.safetensors").exists()
    program = """
import sys, xhate_ray.serving.app
from xhate_ray.cli import xhate
try:
    xhate(["predict", "small", "posts.txt", "--json"])
finally:
    assert not {"torch", "transformers", "rich", "sklearn", "ray", "pyarrow"} & sys.modules.keys()
"""
    posts_file()
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = [json.loads(line)["probability"] for line in done.stdout.splitlines()]
    exact = [answer.probability for answer in xhate_ray.load(trained[1]).predict(POSTS)]
    assert np.abs(np.subtract(found, exact)).mean() < 0.02


def test_a_command_whose_library_is_not_installed_says_so(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "xhate_ray.cli.cues", None)
    assert "An installation for serving runs only" in command(capsys, "run", "demo")[2]


def test_int8_is_refused_if_it_clearly_harms_one_language():
    overall, unlucky = Comparison(2000, 20, 10, 80, 79.5), Comparison(150, 3, 0, 80, 78)
    assert Agreement("int8", "f1_macro", 0.1, overall, {"de": unlucky}).is_enough
    harmed = replace(unlucky, worse=10, score=73)
    assert not Agreement("int8", "f1_macro", 0.1, overall, {"de": harmed}).is_enough


def test_the_card_pools_the_groups_of_a_domain_that_has_many_languages(quick, capsys):
    posts, data = sample_set("reviews.de.test"), []
    for language, group in {"de": "Ann", "fr": "ann", "it": "ann", "nl": "bo"}.items():
        groups = [group] * len(posts.texts)
        file = save_table(f"{language}.csv", posts.texts, posts.labels, about=groups)
        data.append({"domain": "chat", "language": language, "test": file, "group_by": "about"})
    folder = run_once(quick, data=data, test="chat")[0].folder
    assert command(capsys, "export", folder.path, "--force")[0] == 0
    harmless = [text for text, label in zip(posts.texts, posts.labels, strict=True) if not label]
    rate = 100 * np.mean(flags("model", harmless, "de"))
    card = Path("model/README.md").read_text(encoding="utf-8")
    assert card.count("## By about") == 1
    assert f"| Ann | {3 * len(harmless)} | {rate:.1f} |" in card


def test_a_carried_offset_stays_an_offset_which_a_later_calibration_counts(quick, model, capsys):
    turkish = sample_set("reviews.tr.test").texts + sample_set("forum.tr.test").texts
    command(capsys, "calibrate", model, posts_file(turkish), "--language", "tr")
    folder = run_once(quick, test="forum", languages="en")[0].folder
    command(capsys, "export", folder.path, "next", "--thresholds-from", model, "--force")
    policy, dev = read_export(Path("next")).policy, folder.texts("forum.dev").texts
    assert (policy.language_thresholds, [*policy.offsets]) == ({}, ["tr"])
    assert sum(flags("next", dev, "tr")) == sum(flags(model, dev, "tr"))
    said = command(capsys, "calibrate", "next", posts_file(turkish), "--flag-rate", "0.25")[1]
    assert "It flags 25.0% of these 80 texts" in said


@pytest.mark.slow
def test_the_check_of_int8_does_not_depend_on_the_policy(trained, model, capsys, monkeypatch):
    monkeypatch.setattr("xhate_ray.export.agreement.MOST_POINTS_LOST", 100)  # The model is tiny.
    (model / "policy.toml").write_text("threshold = 0.999")
    checks = []
    for target, options in ("plain", []), ("strict", ["--thresholds-from", model]):
        said = command(capsys, "export", trained[0], target, "--int8", "--force", *options)[1]
        checks += [line for line in said.splitlines() if "int8 changes" in line]
    assert checks == [checks[0]] * 2
    assert read_export(Path("strict")).policy.threshold == 0.999


@pytest.mark.slow
def test_a_folder_is_registered_as_it_stands(model, capsys, monkeypatch):
    from mlflow import pyfunc

    shutil.copy(Path(with_mlflow("other"), "mlflow.db"), "mlflow.db")
    (model / "policy.toml").write_text("threshold = 0.001")
    code, said, _ = command(capsys, "register", model, "filter")
    assert (code, said.startswith("It is models:/filter/1")) == (0, True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", said.strip().rpartition("=")[2])
    monkeypatch.setattr(sys, "path", [*sys.path])  # MLflow adds the model's copy of the package.
    assert pyfunc.load_model("models:/filter/1").predict(POSTS)["abusive"].all()
    (card,) = Path("mlflow-artifacts").rglob("README.md")
    assert "from a probability of 0.001." in card.read_text(encoding="utf-8")


def test_an_answer_says_when_only_a_quote_is_abusive_and_the_policy_may_ignore_quotes(
    model, capsys
):
    texts = ["You are an idiot!", "Thanks for the idea."]
    alone = {text: xhate_ray.load(model).predict([text], "en")[0].probability for text in texts}
    calm, insult = sorted(texts, key=alone.get)
    posts = [f"> {insult}\n\n{calm}", f"> {calm}\n\n{insult}", f"> {insult}", calm]
    policy = f"threshold = {np.mean([*alone.values()])}\n"
    (model / "policy.toml").write_text(policy)
    found = [(x.abusive, x.quoted) for x in xhate_ray.load(model).predict(posts, "en")]
    assert found == [(True, True), (True, False), (True, True), (False, False)]
    said = command(capsys, "predict", model, save_table("a.csv", posts, [0] * 4), "--json")[1]
    assert [json.loads(line)["quoted"] for line in said.splitlines()] == [1, 0, 1, 0]

    (model / "policy.toml").write_text(f'{policy}quotes = "ignore"')
    answers = xhate_ray.load(model).predict(posts, "en")
    expected = [alone[calm], alone[insult], 0, alone[calm]]
    assert [x.probability for x in answers] == pytest.approx(expected, abs=1e-6)
    assert posts[0][answers[0].sentence_start : answers[0].sentence_end] == calm
    quoting = [f"> {insult}\n\n{text}" for text in POSTS]
    file = save_table("a.csv", quoting, [0] * len(POSTS))
    assert command(capsys, "calibrate", model, file, "--flag-rate", "0.25")[0] == 0
    assert np.mean(flags(model, quoting)) == pytest.approx(0.25, abs=0.01)


def test_only_a_model_that_reads_markup_takes_html_or_ignores_quotes(trained):
    html = {"text": "<p>You are an <b>idiot</b>!</p>", "type": "HTML"}
    replies = []
    for folder, comment in (
        (trained[1], html),
        (trained[1], {"text": "You are an idiot!"}),
        (FORMAT_3 / "export", html),
    ):
        with TestClient(
            create_app(Service(Served.of(xhate_ray.load(folder)), 0.8), None)
        ) as client:
            request = {"comment": comment, "requestedAttributes": {"TOXICITY": {}}}
            replies.append(client.post("/v1alpha1/comments:analyze", json=request))
    scores = [one.json()["attributeScores"]["TOXICITY"]["summaryScore"] for one in replies[:2]]
    assert (scores[0], replies[2].status_code) == (scores[1], 400)
    shutil.copytree(FORMAT_3 / "export", "old")
    Path("old/policy.toml").write_text('threshold = 0.5\nquotes = "ignore"')
    with pytest.raises(XhateError, match="does not tell quotes"):
        xhate_ray.load("old")


def test_check_says_what_each_change_costs_and_the_card_has_its_table(trained, capsys):
    posts = sample_set("forum.en.test")
    file = save_table("a.csv", posts.texts, posts.labels)
    said = command(capsys, "check", trained[1], file, "--json", "--language=en")[1]
    rows = {row.pop("change"): row for row in map(json.loads, said.splitlines())}
    found = np.array(flags(trained[1], posts.texts, "en"))[np.equal(posts.labels, 1)]
    assert rows["as written"]["found"] == pytest.approx(100 * found.mean(), abs=0.01)
    assert rows["struck out"] == rows["under a harmless quote"] == rows["as written"]
    assert command(capsys, "check", trained[1], file, "--json", "--language=en")[1] == said
    assert (
        "20 abusive and 20 harmless"
        in command(capsys, "check", trained[1], "--test=forum", "--language=de")[1]
    )
    assert "| in wrapped lines |" in (trained[1] / "README.md").read_text(encoding="utf-8")
