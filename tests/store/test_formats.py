"""Results folders, experiment files and exports that releases wrote open whole."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import xhate_ray
from tests.helpers import (
    FORMAT_1,
    FORMAT_2,
    FORMAT_3,
    PROJECT,
    as_toml,
    command,
    python_with,
    score_rows,
)
from tests.sweeps import run_made_up, run_once


def test_a_folder_of_format_1_opens_whole(capsys):
    shutil.copytree(FORMAT_1, "old")
    expected = score_rows("old/out")
    assert command(capsys, "report", "old/out")[0] == 0
    metrics = {row["metric"] for row in expected}
    found = [row for row in score_rows("old/out") if row["metric"] in metrics]
    for old, new in zip(expected, found, strict=True):
        ends = [[float(row.pop(end)) for end in ("low", "high")] for row in (old, new)]
        assert old.items() <= new.items()
        if ends[0][0] < ends[0][1]:  # Those that claimed certainty no longer do.
            assert ends[1] == pytest.approx(ends[0], abs=2e-4)
    assert command(capsys, "status", "old/out")[0] == 0
    plan = xhate_ray.plan("old/experiment.toml")
    assert (plan.done, plan.to_train, plan.to_retrain, plan.missing_inputs) == (4, 0, 0, [])


def rows_in(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def assert_scores_as_stored(out, fixture):
    for stored in (fixture / "out/report").iterdir():
        found = rows_in(Path(out, "report", stored.name))
        for old, new in zip(rows_in(stored), found, strict=True):
            if "difference" in old:  # Its interval is now the one that its p has always stood for.
                old = {name: x for name, x in old.items() if name not in ("low", "high")}
            assert old.items() <= new.items(), stored.name


def test_a_quick_folder_of_format_2_has_its_scores_offsets_and_learning_curve(capsys):
    shutil.copytree(FORMAT_2 / "out", "out", ignore=shutil.ignore_patterns("report"))
    assert command(capsys, "report", "out")[0] == 0
    assert_scores_as_stored("out", FORMAT_2)
    german = [row for row in score_rows("out") if (row["model"], row["language"]) == ("tiny", "de")]
    assert {row["shots"] for row in german} == {"0", "10", "20"}
    assert all(row["offset"] for row in german if row["shots"] == "0")
    code, said, _ = command(capsys, "status", "out")
    assert (code, said.startswith("11 of 11 steps done")) == (0, True)


def test_its_experiment_file_needs_no_model_and_its_scores_stay_as_those_with_offsets():
    shutil.copytree(FORMAT_2, "old")
    plan = xhate_ray.plan("old/experiment.toml")
    assert (plan.done, plan.to_train, plan.missing_inputs) == (1, 0, [])
    assert "For today's way, name a new --out." in plan.notices[0]
    before = [row for row in xhate_ray.scores("old/out") if row["recipe"]]
    for expected_jobs in (["refit"] * 3, []):
        jobs = run_made_up(xhate_ray.Experiment.load("old/experiment.toml"))[1]
        assert [job.step.kind for job in jobs] == expected_jobs
    after = xhate_ray.scores("old/out")
    kept = [row | {"recipe": "quick"} for row in after if row["recipe"] == "quick+offsets"]
    assert kept == before
    assert {row["offset"] for row in after if row["recipe"] == "quick"} == {None}


def stored_answers(fixture, stated):
    lines = (fixture / "answers.jsonl").read_text(encoding="utf-8").splitlines()
    return [one for one in map(json.loads, lines) if one["stated"] == stated]


@pytest.mark.filterwarnings("ignore:this model has no offset")
@pytest.mark.parametrize("stated", [None, "en", "de", "tr"])
def test_a_calibrated_export_of_format_2_answers_as_it_did(stated):
    stored = stored_answers(FORMAT_2, stated)
    answers = xhate_ray.load(FORMAT_2 / "export").predict([one["text"] for one in stored], stated)
    assert {answer.abusive for answer in answers} == {True, False, None}
    for one, answer in zip(stored, answers, strict=True):
        found = {name: getattr(answer, name) for name in one["answer"]}
        assert found == pytest.approx(one["answer"], abs=1e-5)


def test_an_export_of_format_1_predicts_as_it_did():
    texts = json.loads((FORMAT_1 / "out/data/forum.tr.test.json").read_bytes())["texts"]
    (stored,) = FORMAT_1.glob("out/finetunes/tiny_filt*/predictions/forum.tr.test.npy")
    found = [answer.probability for answer in xhate_ray.load(FORMAT_1 / "export").predict(texts)]
    np.testing.assert_allclose(found, np.load(stored), atol=1e-5)


def test_a_filter_folder_of_format_3_has_its_scores_and_nothing_left_to_do(capsys):
    shutil.copytree(FORMAT_3, "old", ignore=shutil.ignore_patterns("report"))
    assert command(capsys, "report", "old/out")[0] == 0
    assert_scores_as_stored("old/out", FORMAT_3)
    assert run_made_up(xhate_ray.Experiment.load("old/experiment.toml"))[1] == []
    assert command(capsys, "report", "old/out")[0] == 0
    assert_scores_as_stored("old/out", FORMAT_3)


def test_its_winner_is_exported_again_with_the_labels_in_mixed_languages(capsys):
    shutil.copytree(FORMAT_3, "old")
    run_made_up(xhate_ray.Experiment.load("old/experiment.toml"))  # It finds the model's folder.
    assert command(capsys, "export", "old/out", "again", "--force")[0] == 0
    stored = [one for one in stored_answers(FORMAT_3, "de") if one["answer"]["windows"]]
    answers = xhate_ray.load("again").predict([one["text"] for one in stored], "de")
    expected = [one["answer"]["probability"] for one in stored]
    assert [x.probability for x in answers] == pytest.approx(
        expected, abs=0.02
    )  # Those are int8's.


@pytest.mark.filterwarnings("ignore:this model has no offset")
@pytest.mark.parametrize("stated", [None, "de", "tr", "fi"])
def test_a_calibrated_int8_filter_of_format_3_answers_as_it_did(stated):
    model, stored = xhate_ray.load(FORMAT_3 / "export"), stored_answers(FORMAT_3, stated)
    assert {one["kind"] for one in stored} >= {"glossed", "respelled", "sentences", "detected"}
    for one in stored:
        (answer,) = model.predict([one["text"]], stated)
        found = {name: getattr(answer, name) for name in one["answer"]}
        # Another CPU may round an activation to the next of its 256 levels.
        assert found == pytest.approx(one["answer"], abs=2e-3), one["text"]


@pytest.mark.slow
def test_an_edit_of_the_glossary_changes_a_new_filters_key_and_nothing_that_is_stored(filtering):
    run_once(filtering, test="forum", languages="en", out="out")
    as_toml(filtering, Path("e.toml"), test="forum", languages="en", out="out")
    shutil.copytree(FORMAT_3, "old")
    texts = [one["text"] for one in stored_answers(FORMAT_3, "de")] + ["the idea is good"]
    Path("texts.json").write_text(json.dumps(texts))
    program = """
import json, sys, xhate_ray
from xhate_ray.export.choice import choose
from xhate_ray.export.saving import save
from xhate_ray.report.scores.results import Results
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.store.folder import ResultsFolder

results, texts = Results(ResultsFolder.existing("out")), json.load(open("texts.json"))
save(results, choose(results, {}, None), results.folder.path.parent / sys.argv[1])
models = "old/export", "before", sys.argv[1]
stored = [[x.probability for x in xhate_ray.load(one).predict(texts, "en")] for one in models]
stored += [xhate_ray.plan(file).to_train for file in ("old/experiment.toml", "e.toml")]
new = Preparation(xhate_ray.Experiment.load("e.toml").replace(out="new")).plan.candidates[0]
print(json.dumps([stored, xhate_ray.scores("old/out"), new.key]))
"""
    package = shutil.copytree(PROJECT / "xhate_ray", Path("code/xhate_ray").absolute())
    before = json.loads(python_with(package, "-c", program, "before"))
    glossary = package / "reading/glossary.toml"
    glossary.write_text('[xx]\ninsults = "idea good"\n')
    after = json.loads(python_with(package, "-c", program, "after"))
    assert before[0][-2:] == [0, 0]
    assert before[:2] == after[:2]
    assert before[2] != after[2]
