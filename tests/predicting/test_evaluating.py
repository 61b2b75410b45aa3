"""`xhate evaluate` and `xhate pick`."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics

import xhate_ray
from tests.helpers import command, sample_set, save_table
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.tables import read_table
from xhate_ray.data.tables.reading import Reading
from xhate_ray.predicting.answers import Answer, Answered
from xhate_ray.report.scores.evaluation import Evaluation
from xhate_ray.report.statistics.release import changes
from xhate_ray.scoring import harm
from xhate_ray.scoring.metrics import Scored
from xhate_ray.scoring.picking import nearest_to_threshold
from xhate_ray.scoring.policy import Policy

NAMES = [
    f"{domain}.{language}.test" for language in ("en", "de") for domain in ("forum", "reviews")
]
POSTS = LabelledTexts.joined([*map(sample_set, NAMES)])
LANGUAGES = [name.split(".")[1] for name in NAMES for _ in sample_set(name).texts]


def evaluation(probabilities, labels, languages, abuse_rate=None):
    judged = (Policy(0.5).judge(Scored(np.array([x])), "") for x in probabilities)
    answered = [
        Answered(Answer(x, x >= 0.5, 1), [], one)
        for x, one in zip(probabilities, judged, strict=True)
    ]
    data = LabelledTexts(("",) * len(labels), tuple(map(int, labels)))
    return Evaluation("", data, answered, languages, abuse_rate)


def test_it_scores_each_language_and_tier_as_predict_decides_and_leaves_out_learnt_texts(
    model, capsys
):
    middle = np.median([x.probability for x in xhate_ray.load(model).predict(POSTS.texts, "en")])
    (model / "policy.toml").write_text(
        f"threshold = 0\nhide = {middle}\n[languages.en]\nthreshold = {middle}"
    )
    learnt = sample_set("forum.train").rows(range(7))
    both = LabelledTexts.joined([POSTS, learnt])
    path = save_table("a.csv", both.texts, both.labels, lang=LANGUAGES + ["en"] * 7)
    code, output, said = command(
        capsys, "evaluate", model, path, "--language-column=lang", "--json"
    )
    found = json.loads(output)
    assert (code, found["texts"], found["learnt"], "has learnt 7" in said) == (
        0,
        len(LANGUAGES),
        7,
        True,
    )
    predictor = xhate_ray.load(model)
    answers = predictor.answers(predictor.read(POSTS.texts, LANGUAGES))
    (scored,), labels = found["models"], np.array(POSTS.labels)
    for name in ("all", "en", "de"):
        rows = np.isin(LANGUAGES, ["en", "de"] if name == "all" else [name])
        expected = metrics.f1_score(
            labels[rows], np.array([x.abusive for x in answers])[rows], average="macro"
        )
        assert scored["languages"][name]["f1_macro"]["score"] == pytest.approx(
            100 * expected, abs=1e-3
        )
    hidden = metrics.recall_score(labels, [x.action == "hide" for x in answers])
    assert scored["tiers"]["hide"]["recall"]["score"] == pytest.approx(100 * hidden, abs=1e-3)
    assert "by probability" in command(capsys, "evaluate", model, path, "--abuse-rate=0.05")[1]


def test_a_second_model_that_is_worse_in_one_language_ends_with_1(model, capsys):
    other = shutil.copytree(model, Path("other"))
    (other / "policy.toml").write_text(
        f"{(model / 'policy.toml').read_text()}\n[languages.de]\nthreshold = 1"
    )
    (model / "policy.toml").write_text(
        f"{(model / 'policy.toml').read_text()}\n[languages.de]\nthreshold = 0"
    )
    texts = ["=1+1 " + POSTS.texts[-1], *POSTS.texts[:-1]]
    path = save_table("a.csv", texts, [1, *POSTS.labels[:-1]], lang=["de", *LANGUAGES[:-1]])
    options = path, "--language-column=lang", "--metric=recall"
    code, output, _ = command(capsys, "evaluate", model, other, *options)
    assert (code, "other is clearly worse: all, de." in output) == (1, True)
    with open("changed.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {(x["language"], x["first_action"], x["second_action"]) for x in rows} == {
        ("de", "review", "allow")
    }
    assert (len(rows), rows[0]["text"][:3]) == (LANGUAGES.count("de"), "'=1")
    assert command(capsys, "evaluate", other, model, *options)[0] == 0
    assert Path("changed.kept1.csv").exists()
    assert command(capsys, "evaluate", model, model, *options)[0] == 0


def test_probabilities_are_held_to_the_shares_at_the_users_rate():
    labels = [1] * 40 + [0] * 10 + [1] * 10 + [0] * 40
    found = evaluation([0.85] * 50 + [0.1] * 50, labels, ["en"] * 100, abuse_rate=0.05)
    low, high = found.bands
    assert (high.abusive.value, high.at_rate) == pytest.approx((80, 100 * 0.04 / (0.04 + 0.19)))
    assert low.weight + high.weight == pytest.approx(1)
    assert evaluation(
        [0.8] * 50 + [0.2] * 50, labels, ["en"] * 100
    ).calibration_error == pytest.approx(0)


def test_of_200_pairs_of_equally_good_models_at_most_7_percent_stop_a_release():
    rng, languages, stopped = np.random.default_rng(1), ["a"] * 130 + ["b"] * 40 + ["c"] * 30, 0
    for _ in range(200):
        labels = rng.random(len(languages)) < 0.2
        shared = np.where(labels, 1, -1) + rng.normal(size=len(labels))
        pair = (
            evaluation(expit(shared + rng.normal(size=len(labels)) / 2), labels, languages)
            for _ in "12"
        )
        stopped += any(change.verdict == "worse" for change in changes(*pair, "f1_macro"))
    assert stopped <= 14


def picked(path="to_label.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("way", ["unsure", "random"])
def test_picking_skips_repeats_and_what_is_labelled_or_learnt(model, capsys, way):
    new = POSTS.texts[:12]
    texts = [
        *new,
        new[0].upper(),
        f"@ann {new[1]}!",
        "",
        sample_set("forum.train").texts[0],
        new[4],
    ]
    labels = ["1", *[""] * (len(texts) - 2), "0"]
    path = save_table("posts.csv", texts, labels, id=[f"00{n}" for n in range(len(texts))])
    skip = save_table("earlier.csv", new[2:4], [1, 0])
    assert command(capsys, "pick", model, path, "--by", way, "--skip", skip)[0] == 0
    assert sorted((x["text"], x["label"], x["id"]) for x in picked()) == sorted(
        (new[n], "", f"00{n}") for n in (1, *range(5, 12))
    )
    code, _, error = command(capsys, "pick", model, path)
    assert (code, "may hold labels" in error) == (2, True)


def test_picks_lie_on_both_sides_of_the_trained_threshold_whatever_the_policy(model, capsys):
    predictor, path = xhate_ray.load(model), save_table("a.csv", POSTS.texts, [""] * len(LANGUAGES))
    answers = predictor.answers(predictor.read(POSTS.texts, LANGUAGES))
    scores = dict(zip(POSTS.texts, (x.probability for x in answers), strict=True))
    middle, file = float(np.mean(sorted(scores.values())[59:61])), model / "xhate.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"dev_threshold": middle}))
    (model / "policy.toml").write_text("threshold = 0.9999\n[languages.de]\noffset = 3.0")
    assert command(capsys, "pick", model, path, "--count=20")[0] == 0
    assert sum(scores[row["text"]] > middle for row in picked()) == 10


def test_a_picked_file_is_an_adapt_file_after_a_spreadsheet_or_label_studio(model, capsys):
    label_of = dict(zip(POSTS.texts, POSTS.labels, strict=True))
    command(
        capsys,
        "pick",
        model,
        save_table("posts.csv", POSTS.texts, [""] * len(label_of)),
        "--count=20",
    )
    texts = tuple(row["text"] for row in picked())
    labels = tuple(map(label_of.get, texts))
    with open("sheet.csv", "w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [("text", "label"), *zip(texts, labels, strict=True)]
        )
    results = (
        {"from_name": "abuse", "type": "choices", "value": {"choices": [str(x)]}} for x in labels
    )
    tasks = [
        {"data": row, "annotations": [{"result": [x]}]}
        for row, x in zip(picked(), results, strict=True)
    ]
    Path("studio.json").write_text(json.dumps(tasks))
    for name in ("sheet.csv", "studio.json"):
        assert read_table(name, Reading()).data == LabelledTexts(texts, labels)


@given(st.lists(st.floats(-9, 9), min_size=1), st.integers(1, 30))
def test_the_nearest_of_each_side_are_taken_and_the_guard_accepts_them(distances, count):
    found = np.array(nearest_to_threshold(zip(distances, distances, strict=True), count))
    assert len(found) == min(count, len(distances))
    for side in (True, False):
        every = sorted(abs(x) for x in distances if (x >= 0) == side)
        taken = sorted(abs(found[(found >= 0) == side]))
        assert taken == every[: len(taken)]
        assert len(taken) >= min(len(every), count // 2)
    if min(np.sum(found >= 0), np.sum(found < 0)) >= count // 2 > 0:
        assert not harm.looks_selected(found >= 0, 0.3)
