"""Learning from a few labels in a new language."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import xhate_ray
from tests.helpers import command, sample_set, save_table
from tests.sweeps import run_here, run_once
from xhate_ray import XhateError
from xhate_ray.models.logistic_head import LogisticHead
from xhate_ray.report.scores.results import Results
from xhate_ray.report.writing import write_report
from xhate_ray.scoring import harm
from xhate_ray.steps.few_shot import FewShot
from xhate_ray.training import logistic

ADAPT, TEST = sample_set("forum.de.test"), sample_set("reviews.de.test")


def chat(adapt=ADAPT, test=TEST):
    table = {"domain": "chat", "language": "de"}
    for use, data in {"adapt": adapt, "test": test}.items():
        if data:
            table[use] = save_table(f"{use}.csv", data.texts, data.labels)
    return {"data": [table], "test": "chat", "out": "out"}


def few_shot(jobs):
    return [job.step for job in jobs if isinstance(job.step, FewShot)]


def curve(out="out"):
    rows = (row for row in xhate_ray.scores(out) if row["metric"] == "auroc")
    return [(row["shots"], row["draws"]) for row in rows]


@pytest.mark.usefixtures("figures")
def test_by_default_there_are_none_and_all_and_later_sizes_join_them(quick, capsys):
    run_once(quick, **chat())
    assert curve() == [(0, 0), (40, 1)]
    preparation, jobs = run_once(quick, shots=[0, 10, 500], draws=3, **chat())
    assert "take the place of 500 shots" in capsys.readouterr().out
    assert ([step.draw for step in few_shot(jobs)], len(jobs)) == ([1, 2, 3], 3)
    assert curve() == [(0, 0), (10, 3), (40, 1)]
    assert command(capsys, "status", "out")[0] == 0
    (table,) = [t for t in write_report(preparation.folder).tables if t.name == "shots"]
    assert table.columns == ("0 labels", "10 labels", "40 labels")
    assert " sd " in next(iter(table.rows.values()))["10 labels"].aside


def test_a_report_says_when_few_shot_runs_are_missing(quick):
    report = write_report(run_once(quick, at_most=7, shots=[10], **chat())[0].folder)
    assert "This sweep is unfinished: 4 of its few-shot runs are missing." in report.urgent
    assert {row["complete"] for row in report.scores if row["shots"]} == {False}


def test_more_labels_in_the_file_replace_the_earlier_runs(quick):
    run_once(quick, **chat(ADAPT.rows(range(15, 25))))
    assert curve() == [(0, 0), (10, 1)]
    run_once(quick, **chat())
    assert curve() == [(0, 0), (40, 1)]


@given(st.integers(0, 99), st.integers(1, 10))
def test_a_few_labels_of_one_class_move_a_head_only_so_far(seed, shots):
    rng = np.random.default_rng(seed)
    first = LogisticHead(rng.normal(0, 0.3, 64), 0.0, np.ones(64))
    vectors = rng.normal(0, 1, (500, 64))
    second = logistic.corrected(
        first,
        vectors[:shots],
        np.zeros(shots),
        first.logits(vectors[:shots]),
    )
    assert np.corrcoef(first.logits(vectors), second.logits(vectors))[0, 1] > 0.9
    assert second.logits(vectors).mean() < first.logits(vectors).mean()


def test_labels_teach_a_head_what_its_training_set_did_not():
    rng = np.random.default_rng(0)
    vectors = rng.normal(0, 1, (1200, 16))
    labels, first = vectors[:, 1] > 1, LogisticHead(np.eye(16)[0], 0.0, np.ones(16))
    second = logistic.corrected(first, vectors[:200], labels[:200], first.logits(vectors[:200]))
    assert np.mean((second.logits(vectors[200:]) > 0) == labels[200:]) > 0.85


@pytest.mark.parametrize("threshold", [0.5, "precision=0.7"])
def test_cross_validation_scores_no_text_by_its_own_label(threshold, quick, monkeypatch):
    """With one label flipped, only texts of the other folds may move."""
    folds = [list(range(fold, 40, 5)) for fold in range(5)]
    monkeypatch.setattr(
        "xhate_ray.data.samples.folds_of",
        lambda data, *_: [[r for r in fold if r < len(data.texts)] for fold in folds],
    )
    found = []
    for labels in (ADAPT.labels, (1 - ADAPT.labels[0], *ADAPT.labels[1:])):
        settings = chat(type(ADAPT)(ADAPT.texts, labels), test=None)
        folder = run_here(quick, draws=1, threshold=threshold, **settings)[0].folder
        _, cell = Results(folder).cells
        found += [run.probabilities for run in cell.runs.values()]
    assert cell.is_cross_validated
    assert np.flatnonzero(found[0] == found[1]).tolist() == folds[0]


def test_ten_labels_without_a_test_file_are_cross_validated_and_all_exported(quick, capsys):
    ten = ADAPT.rows([*range(2), *range(30, 38)])
    _, jobs = run_once(quick, shots=[0, 5], **chat(ten, test=None))
    assert curve() == [(0, 0), (5, 5), (10, 5)]
    assert [step.shots for step in few_shot(jobs) if not step.cross_validated] == [10]
    assert "all 10 labels in de" in command(capsys, "export", "out", "--force")[1]
    assert json.loads(Path("model/xhate.json").read_text())["adapted"] == {"de": 10}
    assert "chat.de.test, cross-validated" in Path("model/README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("ensemble", [False, True])
def test_a_fine_tune_goes_on_from_its_winner_and_is_exported_so(ensemble, tiny, capsys):
    settings = chat() | {"seeds": [1, 2], "ensemble": ensemble, "mlm_languages": []}
    tiny = tiny.replace(max_evaluations=1)
    preparation, jobs = run_once(tiny, shots=[0, 10, "all"], draws=2, **settings)
    results = Results(preparation.folder)
    (winner,) = results.winners.values()
    assert {step.parent for step in few_shot(jobs)} == set(winner)
    assert len(few_shot(jobs)) == (6 if ensemble else 4)
    assert all(preparation.folder.has_weights(step) == step.uses_all for step in few_shot(jobs))
    assert not run_once(tiny, shots=[0, 10, "all"], draws=2, **settings)[1]

    for model, adapt, cell in [
        ("de", "de", results.cells[-1]),
        ("en", "none", results.zero_shot[0]),
    ]:
        assert command(capsys, "export", "out", model, "--adapt", adapt, "--force")[0] == 0
        found = [answer.probability for answer in xhate_ray.load(model).predict(TEST.texts)]
        assert min(abs(found - run.probabilities).max() for run in cell.runs.values()) < 1e-5
    first, last = (cell.runs.values() for cell in (results.zero_shot[0], results.cells[-1]))
    assert abs(next(iter(first)).probabilities - next(iter(last)).probabilities).max() > 1e-4


def test_few_shot_runs_follow_a_new_winner(tiny):
    settings = chat() | {"max_evaluations": 12, "mlm_languages": []}
    run_once(tiny, lr=1e-7, **settings)
    _, jobs = run_once(tiny, lr=3e-3, **settings)
    assert [step.parent.lr for step in few_shot(jobs)] == [3e-3]
    assert {(row["shots"], row["lr"]) for row in xhate_ray.scores("out")} == {(0, 3e-3), (40, 3e-3)}


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ((ADAPT, ADAPT), {}, "tested on what it has learnt"),
        ((ADAPT.rows(range(8)), TEST), {}, "every text has the label 1"),
        ((None, TEST), {"shots": 50}, "no .* adapt file"),
        ((ADAPT, TEST), {"shots": -1}, "a number of labels, or all"),
        ((ADAPT, TEST), {"keep_weights": "none"}, "needs the winners' weights"),
    ],
)
def test_what_cannot_be_learnt_or_scored_is_refused(files, settings, message, tiny):
    with pytest.raises(XhateError, match=message):
        xhate_ray.plan(tiny, mlm_languages=[], **chat(*files), **settings)


@pytest.mark.parametrize(
    "settings", [{}, {"offsets": True}, {"threshold": "dev"}, {"flag_rate": 0.3}]
)
def test_one_abusive_label_among_many_is_declined_and_changes_no_flag(settings, quick, capsys):
    texts = [f"{text} {n}" for n in range(2) for text in ADAPT.texts[20:]]
    adapt = type(ADAPT)((ADAPT.texts[0], *texts), (1, *[0] * 40))
    folder = run_once(quick, **chat(adapt), **settings)[0].folder
    by_shots = {cell.shots: next(iter(cell.runs.values())) for cell in Results(folder).cells}
    np.testing.assert_allclose(by_shots[41].probabilities, by_shots[0].probabilities, atol=1e-6)
    assert (by_shots[41].flags == by_shots[0].flags).all()
    reason = "kept the first model. With 41 labels, the abusive texts are too few to learn from (1)"
    assert reason in " ".join(write_report(folder).urgent)
    assert reason in command(capsys, "export", "out", "--force")[1]
    assert not [*Path("model").glob("head.de.*")]


def test_flagged_posts_alone_are_declined_unless_they_show_a_gain():
    rng = np.random.default_rng(0)
    labels, everything = [1] * 30 + [0] * 10, np.ones(40, dtype=bool)
    assert harm.looks_selected(everything, 0.3)
    assert harm.looks_selected(~everything, 0.3)
    assert not harm.looks_selected(rng.random(40) < 0.7, 0.3)
    assert not harm.looks_selected(everything, 0.95), "that model flags everything anywhere"
    for before in (everything, ~everything):
        assert harm.why_no_gain_is_shown(labels, before, np.array(labels, dtype=bool)) == ""
        assert "random sample" in harm.why_no_gain_is_shown(labels, before, before)


def test_a_head_that_learns_from_a_rare_class_goes_on_flagging_it():
    rng = np.random.default_rng(0)
    vectors = rng.normal(0, 1, (3000, 256))
    labels = vectors[:, 0] + rng.normal(0, 0.7, 3000) > 0
    first = LogisticHead(2 * np.eye(256)[0], 0.0, np.ones(256))
    rows = np.r_[np.flatnonzero(labels)[:9], np.flatnonzero(~labels)[:291]]
    second = logistic.corrected(first, vectors[rows], labels[rows], first.logits(vectors[rows]))
    assert 0.4 < np.mean(second.logits(vectors[1000:]) > 0) < 0.6


def test_a_target_that_too_few_texts_cannot_show_is_not_called_met(quick):
    folder = run_once(quick, threshold="fpr=0.001", **chat())[0].folder
    on_dev, on_labels = write_report(folder).urgent[-2:]
    lack = "a false-positive rate of 0.1% needs 1,000 harmless texts or more, and there are"
    assert f"On dev, {lack} 12." in on_dev
    assert f"did not meet the target. With 40 labels, {lack} 20." in on_labels


def test_a_continuation_with_weights_predicts_a_later_test_set_without_training(brief, monkeypatch):
    settings = chat() | {"mlm_languages": [], "languages": "de"}
    run_once(brief, **settings)
    monkeypatch.delattr("xhate_ray.recipes.paper.finetuning.train_further")
    preparation, jobs = run_once(brief, **settings | {"test": ["chat", "reviews"]})
    (step,), folder = few_shot(jobs), preparation.folder
    later, first = (folder.probabilities(step, f"{x}.de.test") for x in ("reviews", "chat"))
    np.testing.assert_allclose(later, first, atol=1e-6)  # The two sets have the same texts.
