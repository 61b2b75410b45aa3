"""From a file with classes to the report, the export and each route that answers."""

import csv
import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import xhate_ray
from tests.helpers import command, sample_set, save_table
from tests.serving.client import ANALYZE, call, comment, serving
from tests.sweeps import run_here, settled
from xhate_ray import Experiment, XhateError
from xhate_ray.data.repeats import bare
from xhate_ray.predicting.answers import UnknownLanguageWarning
from xhate_ray.predicting.exports import read_export
from xhate_ray.predicting.policy_file import write_policy
from xhate_ray.predicting.predictor import Predictor
from xhate_ray.report.writing import write_report
from xhate_ray.scoring.metrics import Scored
from xhate_ray.scoring.policy import Policy

CLASSES = ["none", "insult", "threat"]


def with_classes(name):
    """An opening word tells the classes apart, so that any encoder can learn them."""
    data = sample_set(name)
    labels = [CLASSES[label and 1 + row % 3 // 2] for row, label in enumerate(data.labels)]
    openings = {"none": "", "insult": "you you you ", "threat": "the the the "}
    return [openings[x] + text for text, x in zip(data.texts, labels, strict=True)], labels


def experiment_in(folder, like):
    files = {use: save_table(folder / f"{use}.csv", *with_classes(name)) for use, name in PARTS}
    options = {"negative": "none", "kind_labels": CLASSES[1:]}
    data = [{"domain": "posts", "language": "en", **files, **options}]
    return like.replace(data=data, train="posts", test="posts", out=folder / "out")


PARTS = [("train", "forum.train"), ("dev", "forum.dev"), ("test", "forum.en.test")]


@pytest.fixture(scope="module", params=["quick", "filtering"])
def exported(request, tmp_path_factory):
    from xhate_ray.cli import xhate

    folder = tmp_path_factory.mktemp("kinds")
    preparation, _ = run_here(experiment_in(folder, request.getfixturevalue(request.param)))
    write_report(preparation.folder)
    with pytest.raises(SystemExit, match="0"):
        xhate(["export", str(folder / "out"), str(folder / "model"), "--force"])
    return folder


@pytest.fixture
def model(exported):
    return Path(shutil.copytree(exported / "model", "model"))


def set_policy(model, **values):
    write_policy(model, replace(read_export(model).policy, **values))


def test_the_report_scores_what_the_export_answers(exported):
    texts, labels = with_classes("forum.en.test")
    answers = xhate_ray.load(exported / "model").predict(texts, "en")
    with open(exported / "out/report/kinds.csv") as file:
        scores = {(x["kind"], x["metric"]): float(x["score"]) for x in csv.DictReader(file)}
    for kind in CLASSES[1:]:
        truth, found = np.equal(labels, kind), [answer.kinds[kind] for answer in answers]
        assert scores[kind, "auroc"] == pytest.approx(
            100 * metrics.roc_auc_score(truth, found), 1e-3
        )
        assert scores[kind, "auroc"] > 70
    classes = [max(x.kinds, key=x.kinds.get) if x.abusive else "none" for x in answers]
    joint = 100 * metrics.f1_score(labels, classes, average="macro")
    assert scores["", "joint_f1_macro"] == pytest.approx(joint, abs=1e-3)
    for page in ("out/report/report.html", "model/README.md"):
        assert f"joint macro F1 of {joint:.1f}" in (exported / page).read_text()


def test_predict_prints_each_kind(model, capsys):
    texts, _ = with_classes("forum.en.test")
    path = save_table("posts.csv", [texts[0], ""], ["x", "y"])
    (answer,) = xhate_ray.load(model).predict(texts[:1], "en")
    rows = list(csv.DictReader(io.StringIO(command(capsys, "predict", model, path)[1])))
    assert float(rows[0]["kinds.threat"]) == pytest.approx(answer.kinds["threat"], abs=1e-5)
    assert (rows[1]["kinds.threat"], rows[1]["label"]) == ("", "y")
    record = json.loads(command(capsys, "predict", model, path, "--json")[1].splitlines()[0])
    assert record["kinds"] == pytest.approx(answer.kinds, abs=1e-5)


def test_a_likely_threat_is_flagged_at_any_threshold_and_calibrating_counts_it(model, capsys):
    texts, _ = with_classes("forum.train")
    seen = [answer.kinds["threat"] for answer in xhate_ray.load(model).predict(texts, "en")]
    threshold = float(np.mean(sorted(seen)[-11:-9]))
    set_policy(model, threshold=1.0, kind_thresholds={"insult": 0.0, "threat": threshold})
    answers = xhate_ray.load(model).predict(texts, "en")
    assert [answer.abusive for answer in answers] == [x >= threshold for x in seen]
    assert {answer.likely_kinds for answer in answers} == {(), ("insult", "threat")}
    path = save_table("posts.csv", texts, texts)
    assert command(capsys, "calibrate", model, path, "--flag-rate", 0.125)[0] == 0
    assert np.mean([x.abusive for x in xhate_ray.load(model).predict(texts, "en")]) == 0.125


def test_calibrating_says_when_threats_alone_exceed_the_rate(model, capsys):
    set_policy(model, kind_thresholds={"insult": 0.5, "threat": 0.0})
    path = save_table("posts.csv", *with_classes("forum.train"))
    _, output, _ = command(capsys, "calibrate", model, path, "--flag-rate", 0.125)
    assert "100.0% are flagged at any threshold" in output


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("kinds.threat]\n", "kinds.thraet]\n", 'kind "thraet"'),
        ("[kinds.threat]\n", "#", "needs a table"),
    ],
)
def test_a_policy_must_name_the_models_kinds(model, old, new, cause):
    policy = model / "policy.toml"
    policy.write_text(policy.read_text().replace(old, new))
    with pytest.raises(XhateError, match=cause):
        read_export(model)


def test_int8_keeps_the_kinds_and_an_earlier_policy(exported, model, capsys):
    set_policy(model, kind_thresholds={"insult": 0.11, "threat": 0.77})
    words = ["export", exported / "out", "fast", "--int8", "--force", "--thresholds-from", model]
    with pytest.MonkeyPatch.context() as patch:  # A tiny model may lose any number of points.
        patch.setattr("xhate_ray.export.agreement.MOST_POINTS_LOST", 100)
        assert command(capsys, *words)[0] == 0
    assert read_export(Path("fast")).policy.kind_thresholds == {"insult": 0.11, "threat": 0.77}
    texts = with_classes("forum.en.test")[0]
    exact, fast = (xhate_ray.load(x).own_scores(texts).table for x in (model, "fast"))
    assert np.abs(exact - fast).mean() < 0.05


def test_an_answer_names_a_language_that_the_encoder_was_not_taught(model):
    export = read_export(model)
    manifest = replace(export.manifest, taught_languages=("en", "de", "fr"), languages=("en", "de"))
    predictor = Predictor(replace(export, manifest=manifest))
    (french,) = predictor.predict(["Nous allons au marché demain matin avec les enfants."])
    assert (french.language, french.untaught_language) == (None, None)
    with pytest.warns(UnknownLanguageWarning, match="was not taught Swahili"):
        (answer,) = predictor.predict(["Watoto wanacheza mpira uwanjani kila siku jioni."])
    (stated,) = predictor.answers(predictor.read(["Ok"], ["sw-KE"]))
    assert answer.untaught_language == stated.untaught_language == "Swahili"


def test_init_finds_the_classes_of_one_column(tiny_models, capsys):
    for use, name in PARTS:
        save_table(f"posts_{use}.csv", *with_classes(name))
    files = sorted(Path().glob("posts_*.csv"))
    assert command(capsys, "init", *files, "--negative", "none")[0] == 0
    (entry,) = Experiment.load("experiment.toml").data
    assert (entry.kind_labels, entry.hold_out_test) == (("insult", "threat"), False)


def test_one_file_with_classes_is_tested_on_a_part_of_itself(quick, capsys):
    texts, labels = with_classes("forum.train")
    save_table("posts.csv", [*texts, *(f"@ann {text}!" for text in texts)], labels * 2)
    assert command(capsys, "init", "posts.csv", "--negative", "none")[0] == 0
    experiment = Experiment.load("experiment.toml").replace(models=quick.models, baseline=False)
    preparation, _ = run_here(experiment)
    folder, (winner, *_) = preparation.folder, preparation.plan.candidates
    train, test = (folder.texts(name).texts for name in ("posts.train", "posts.en.test"))
    assert len(train) + len(test) == 2 * len(texts)
    assert len(test) == pytest.approx(len(train) / 4, rel=0.1)
    assert not {*map(bare, train)} & {*map(bare, test)}
    assert len(folder.kinds(winner, "posts.en.test")["threat"]) == len(test)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([{"test": "a.csv"}], "hold_out_test needs train, and neither test"),
        ([{"train": None, "adapt": "a.csv"}], "hold_out_test needs train"),
        (
            [
                {},
                {
                    "language": "de",
                    "train": None,
                    "hold_out_test": False,
                    "test": "a.csv",
                    "translation_of": "en",
                },
            ],
            "posts.en.test is held out",
        ),
    ],
)
def test_a_held_out_test_set_has_no_file_and_no_translation(quick, data, cause):
    file = save_table("a.csv", *with_classes("forum.train"))
    entry = {"domain": "posts", "language": "en", "train": file, "hold_out_test": True}
    with pytest.raises(XhateError, match=cause):
        settled(quick, data=[entry | changes for changes in data], train="posts", test="posts")


def test_another_recipe_and_a_rare_kind_are_refused(tiny, quick, tmp_path):
    with pytest.raises(XhateError, match="the recipe paper cannot learn or score kinds"):
        settled(experiment_in(tmp_path, tiny))
    experiment = experiment_in(tmp_path, quick)
    data = [experiment.data[0].model_dump() | {"kind_labels": ["insult", "spam"]}]
    with pytest.raises(XhateError, match="the kind spam needs 5 training texts"):
        settled(experiment, data=data)


def test_a_corrected_test_set_is_predicted_anew_with_its_kinds(quick, tmp_path):
    experiment = experiment_in(tmp_path, quick)
    texts, labels = with_classes("forum.en.test")
    sizes = []
    for rows in (len(texts), 30, len(texts)):
        save_table(tmp_path / "test.csv", texts[-rows:], labels[-rows:])
        preparation, _ = run_here(experiment)
        kinds = preparation.folder.kinds(preparation.plan.candidates[0], "posts.en.test")
        sizes.append(len(kinds["threat"]))
    assert sizes == [len(texts), 30, len(texts)]


def test_a_head_from_mixed_labels_keeps_the_kinds(quick, tmp_path, capsys):
    experiment = experiment_in(tmp_path, quick)
    data = sample_set("reviews.en.test")
    adapt = {
        "domain": "mine",
        "language": "mixed",
        "adapt": save_table("a.csv", data.texts, data.labels),
    }
    run_here(experiment, data=[experiment.data[0].model_dump(), adapt])
    assert command(capsys, "export", experiment.out, "model", "--force")[0] == 0
    (answer,) = xhate_ray.load("model").predict(data.texts[:1], "en")
    assert 0 < answer.kinds["threat"] <= answer.probability


@given(st.lists(st.tuples(*[st.floats(0, 1)] * 2), min_size=1), *[st.floats(0, 1)] * 2)
def test_a_text_is_flagged_by_its_probability_or_as_a_threat(rows, general, of_threats):
    policy = Policy(general, offsets={"de": 0.7}, kind_thresholds={"threat": of_threats})
    found = policy.judge(Scored.of_table(rows, ["threat"]), "de")
    assert (found.overall.flags == (found.abuse.flags | found.kinds["threat"].flags)).all()
    assert (found.kinds["threat"].probabilities <= found.abuse.probabilities).all()


def test_the_threshold_of_threats_flags_hardly_any_harmless_dev_text():
    labels, given_abuse = [1] * 100 + [0] * 400, np.linspace(0.99, 0.01, 500)
    given_abuse[50:150] = given_abuse[50:150][::-1].copy()
    on_dev = Scored(np.ones(500), {"threat": given_abuse, "insult": given_abuse})
    found = Policy(0.5).with_kinds(on_dev, labels, {"threat": labels, "insult": labels})
    flagged = {name: (given_abuse[100:] >= x).sum() for name, x in found.kind_thresholds.items()}
    assert flagged["threat"] == 4 < flagged["insult"]


def test_perspective_serves_the_kinds_that_it_has_and_logs_a_request_for_none(model, caplog):
    set_policy(model, threshold=1.0, kind_thresholds={"insult": 1.0, "threat": 0.0})
    wanted = {name: {} for name in ("TOXICITY", "THREAT", "INSULT", "PROFANITY")}
    body = comment("One post. And more of it.", requestedAttributes=wanted, spanAnnotations=True)
    dropping = body | {"dropUnsupportedAttributes": True}
    with serving(xhate_ray.load(model)) as port:
        assert call(port, ANALYZE, body)[0] == 400
        scores = call(port, ANALYZE, dropping)[1]["attributeScores"]
        (answer,) = call(port, "/predict", {"texts": ["One post."]})[1]["answers"]
        assert "Not answered" not in caplog.text.partition("Error 400")[2]
        found = call(port, ANALYZE, dropping | {"requestedAttributes": {"SPAM": {}}})[1]
    flags = {name: one["summaryScore"]["value"] > 0.8 for name, one in scores.items()}
    assert flags == {"TOXICITY": True, "THREAT": True, "INSULT": False}
    assert len(scores["THREAT"]["spanScores"]) == 2
    assert ([*answer["kinds"]], answer["likely_kinds"]) == (["insult", "threat"], ["threat"])
    assert "attributeScores" not in found
    assert "it asked for none of TOXICITY, INSULT, THREAT" in caplog.text
