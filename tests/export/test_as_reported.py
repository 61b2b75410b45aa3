"""An export depends on no test set, and reads a text as its scores say."""

import pickle
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import xhate_ray
from tests.helpers import command, sample_set, save_table
from tests.sweeps import run_once
from xhate_ray.predicting.calibration import Calibration, calibrate
from xhate_ray.report.scores.results import Results
from xhate_ray.scoring.metrics import scores

pytestmark = pytest.mark.filterwarnings("ignore:this model has no offset")
DE, TR = sample_set("forum.de.test"), sample_set("forum.tr.test")
LONG = [" ".join(DE.texts[row::8][: 1 + row % 5]) for row in range(8)]
ODD = [unicodedata.normalize("NFD", text).replace("e", "e\u200b") for text in DE.texts[::5]]


def own_test(domain, language, texts, labels):
    file = save_table(f"{domain}.csv", texts, labels)
    return {"domain": domain, "language": language, "test": file}


def exported(capsys, experiment, out, **settings):
    folder = run_once(experiment, out=out, **settings)[0].folder
    assert command(capsys, "export", out, f"{out}-model", "--force")[0] == 0
    return Results(folder), Path(f"{out}-model")


def test_no_test_set_changes_another_ones_score_or_a_byte_of_the_export(quick, capsys):
    adapt = sample_set("reviews.de.test")
    chat = own_test("chat", "de", DE.texts, DE.labels)
    chat["adapt"] = save_table("adapt.csv", adapt.texts, adapt.labels)
    reported = own_test("reported", "de", DE.texts[:20] * 2, DE.labels[:20] * 2)
    found = []
    for out, more in {
        "one": [],
        "more": [reported, own_test("mail", "tr", TR.texts, TR.labels)],
    }.items():
        data = [chat, *more]
        _, model = exported(capsys, quick, out, data=data, test=[one["domain"] for one in data])
        files = {file.name: file.read_bytes() for file in model.iterdir() if file.suffix != ".md"}
        found.append((files, [row for row in xhate_ray.scores(out) if row["test"] == "chat"]))
    assert found[0] == found[1]


@pytest.mark.parametrize("recipe", ["quick", "robust"])
def test_the_report_scores_long_and_odd_texts_as_the_export_does(recipe, quick, brief, capsys):
    experiment = quick if recipe == "quick" else brief.replace(recipe=recipe, seeds=[1, 2])
    data = [own_test("chat", "de", LONG + ODD, [0, 1] * 8)]
    results, model = exported(capsys, experiment, "out", data=data, test="chat")
    answers = xhate_ray.load(model).predict([*LONG, *ODD, *DE.texts[::5], "\u200b"], "de")
    ((reported, _),) = results.cells[0].runs.values()
    *found, nothing = [answer.probability for answer in answers]
    np.testing.assert_allclose(found[:16], reported, atol=1e-5)
    np.testing.assert_allclose(found[16:], reported[8:], atol=1e-5)
    assert (nothing, max(answer.windows for answer in answers) > 1) == (None, True)


def test_the_papers_tables_truncate_and_its_card_scores_the_export(brief, capsys):
    labels, hidden = [0, 1] * 8, " ".join(["die"] * 40)
    texts = [f"{hidden} {DE.texts[row]}" for row in range(16)]
    data = [own_test("chat", "de", texts, labels)]
    results, model = exported(capsys, brief, "out", data=data, test="chat")
    found = [answer.probability for answer in xhate_ray.load(model).predict(texts)]
    auroc = scores(labels, found)["auroc"]
    assert np.ptp(next(iter(results.cells[0].runs.values())).probabilities) < 1e-6
    assert np.ptp(found) > 1e-4
    assert f"| {auroc:.1f}" in (model / "README.md").read_text(encoding="utf-8")


def test_two_calibrations_at_once_both_count_and_a_model_can_be_pickled(quick, capsys):
    _, folder = exported(capsys, quick, "out", test="forum", languages="en")
    model = xhate_ray.load(folder)  # Both start from the policy as it is now.
    with ThreadPoolExecutor() as pool:
        for language, data in {"de": DE, "tr": TR}.items():
            pool.submit(calibrate, model, Calibration(data.texts, [language] * 40, language))
    calibrated = xhate_ray.load(folder)
    assert set(calibrated.export.policy.offsets) == {"de", "tr"}
    answers = pickle.loads(pickle.dumps(calibrated)).predict([DE.texts[0], TR.texts[0]])
    assert answers == calibrated.predict([DE.texts[0], TR.texts[0]])
    assert [answer.language for answer in answers] == ["de", "tr"]
