"""Test sets of one class, and test texts that a model has met before."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import xhate_ray
from tests.helpers import command, mlflow_runs, save_table, score_rows, step_runs
from tests.sweeps import run_made_up, run_once, with_mlflow
from xhate_ray.data.benchmark import TestSet
from xhate_ray.data.benchmarks import sample
from xhate_ray.report.scores.named import find_system
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.comparisons import compare_systems
from xhate_ray.report.writing import write_report
from xhate_ray.store.external import ExternalSystem
from xhate_ray.store.folder import ResultsFolder, write_probabilities

NO_MLM = {"mlm_languages": [], "corpus": []}
FLAGGED = {"calm.en.test": 2, "calm.de.test": 0, "rude.en.test": 6}  # Of eight texts each.


def as_test_set(place, domain, language, texts, labels, **more):
    file = save_table(place / f"{domain}-{language}.csv", texts, labels)
    return {"domain": domain, "language": language, "test": file, **more}


@pytest.fixture(scope="module")
def one_class(tiny, tmp_path_factory):
    place, texts = tmp_path_factory.mktemp("one-class"), [f"Remark {n}" for n in range(8)]
    data = [
        as_test_set(place, "calm", "en", texts, [0] * 8),
        as_test_set(place, "calm", "de", texts, [0] * 8, translation_of="en"),
        as_test_set(place, "rude", "en", texts, [1] * 8),
    ]
    settings = {"data": data, "test": ["forum", "calm", "rude"], "languages": ["en", "de"]}
    settings |= {"lr": 3e-3, "seeds": [1, 2], "folds": 2, "max_evaluations": 1, **NO_MLM}
    experiment = tiny.replace(out=place / "out", **settings)
    run_once(experiment)
    folder = run_once(experiment, threshold=0.6)[0].folder
    for step in folder.sweep().groups[0].candidates:
        for name, flagged in FLAGGED.items():
            write_probabilities(folder.of(step), name, np.float32(np.arange(8) < flagged))
    return folder.path


def test_a_set_of_one_class_gets_its_rate_and_is_in_no_mean_or_comparison(one_class):
    report = write_report(ResultsFolder(shutil.copytree(one_class, "out")))
    rows = [row for row in report.scores if row["test"] != "forum" and row["recipe"] == "paper"]
    assert [(row["test"], row["language"], row["metric"], row["score"]) for row in rows] == [
        ("calm", "de", "fpr", 0),
        ("calm", "en", "fpr", 25),
        ("rude", "en", "recall", 75),
    ]
    assert {row["beats_always_abusive"] for row in rows} == {None}
    wilson = scipy.stats.binomtest(0, 8).proportion_ci(method="wilson")
    assert (rows[0]["low"], rows[0]["high"]) == pytest.approx((0, 100 * wilson.high), abs=1e-3)

    answer = " ".join(report.summary.paragraphs())
    assert "It flags 25% of these texts, but 0% are labelled abusive." in answer

    said = " ".join(report.findings)
    assert "calm.en.test holds no abusive text. The false-positive rate there is 25.0%." in said
    assert "rude.en.test holds only abusive texts. The recall there is 75.0%." in said
    assert "another domain" not in said
    assert report.findings[2].endswith(" of 4.")
    naming = [t.name for t in report.tables if "calm" in str((t.columns, list(t.rows)))]
    assert naming == ["one-class-sets"]
    for name in ("comparisons.csv", "recipe_gains.csv"):
        written = (report.folder / name).read_text()
        assert ("forum" in written, "calm" in written, "rude" in written) == (True, False, False)


def test_two_systems_compare_on_a_set_of_one_class(one_class):
    results = Results(ResultsFolder(one_class))
    ours, rude = results.plan.groups[0], TestSet("rude", "en")
    theirs = ExternalSystem("theirs", ours.train)
    folder = ResultsFolder(shutil.copytree(one_class, "out"))
    theirs.write(folder, rude, np.zeros(8))
    theirs.write(folder, TestSet("calm", "de"), np.ones(8))
    results = Results(folder)
    ours, theirs = (find_system(results, results.full_name(one)) for one in (ours, theirs))
    (recall,) = compare_systems(results, ours, theirs, "recall")
    assert (recall.difference.value, 0 < recall.p < 0.05) == (75, True)
    assert recall.difference.low < 75 < recall.difference.high
    # They disagree on all eight texts, so no resample varies, and the sign test gives p.
    (fpr,) = compare_systems(results, ours, theirs, "fpr")
    assert (fpr.difference.value, fpr.p) == (-100, 2 / 2**8)


@pytest.mark.slow
def test_mlflow_the_card_and_score_give_such_a_set_no_f1(one_class, capsys):
    shutil.copytree(one_class, "out")
    assert command(capsys, "mirror", with_mlflow("out"))[0] == 0
    metrics = step_runs(mlflow_runs("out")[1])[0].data.metrics
    assert {name: value for name, value in metrics.items() if "calm" in name or "rude" in name} == {
        "raw_test/en/calm/fpr": 25,
        "raw_test/de/calm/fpr": 0,
        "raw_test/en/rude/recall": 75,
    }
    assert command(capsys, "export", "out", "--recipe", "paper", "--force")[0] == 0
    card = Path("model/README.md").read_text(encoding="utf-8")
    (line,) = [line for line in card.splitlines() if "| calm.en.test" in line]
    assert "- calm.en.test: It flags 25% of these texts, but 0% are labelled abusive." in card
    assert [cell.strip() for cell in line.split("|") if cell.strip()][1:] == [
        "8",
        "0.5",
        "25.0 7.1 to 59.1",
    ]
    Path("answers.csv").write_text("probability\n" + "0.9\n" + "0.1\n" * 7)
    which = "--test", "calm", "--language", "en"
    said = command(capsys, "score", "out", "answers.csv", "--name", "theirs", *which)[1]
    assert "theirs on calm.en.test: fpr 12.5." in said
    (row,) = [row for row in score_rows("out") if row["model"] == "theirs"]
    assert (row["metric"], row["overlap"]) == ("fpr", "")


@pytest.mark.usefixtures("figures")
def test_a_sweep_whose_only_test_set_has_one_class_is_reported(tiny, capsys, tmp_path):
    data = [as_test_set(tmp_path, "calm", "en", ["Hello", "Thanks"], [0, 0])]
    run_made_up(tiny, data=data, test="calm", lr=3e-3, max_evaluations=1, out="out", **NO_MLM)
    code, said, _ = command(capsys, "report", "out")
    assert (code, "of the harmless texts" in said, "always" in said) == (0, True, False)


def test_by_macro_f1_a_model_is_set_against_always_answering_harmless(tiny, tmp_path):
    data = [as_test_set(tmp_path, "rare", "en", [f"Post {n}" for n in range(8)], [1] + [0] * 7)]
    settings = {"test": "rare", "metric": "f1_macro", "lr": 3e-3, "max_evaluations": 1, **NO_MLM}
    folder = run_made_up(tiny, data=data, **settings)[0].folder
    (step,) = folder.sweep().groups[0].candidates
    write_probabilities(folder.of(step), "rare.en.test", np.float32(np.arange(8) == 7))
    report = write_report(folder)
    assert "Scores that do not beat one answer for all: 1 of 1." in report.findings
    assert "which does not beat 46.7 for always harmless" in report.summary.paragraphs()[-1]
    assert report.tables[0].rows["tiny-xlm-roberta", "forum"]["rare"].main == "42.9†"
    (row,) = [row for row in report.scores if row["metric"] == "f1_macro"]
    assert (row["always_abusive"], row["trivial"]) == pytest.approx((11.1111, 46.6667))


def test_scores_count_the_test_texts_in_training_dev_and_the_models_own_corpus(tiny, tmp_path):
    sources = sample.benchmark().sources
    train, dev = (sources[f"forum.{part}"].read(print).texts[0] for part in ("train", "dev"))
    lines = [f"Bu {n} aptal." for n in range(4)]
    (tmp_path / "tr.txt").write_text("\n".join(lines))
    settings = {"corpus": ["tr=tr.txt"], "mlm": ["none", "filt"], "lr": 3e-3, "mlm_epochs": 1}
    experiment = tiny.replace(max_evaluations=1, out="out", **settings)
    run_made_up(experiment)  # The corpus is drawn before anyone knows of the next test set.
    texts = [
        f"{train} ",
        dev.upper(),
        "bu 0  APTAL.",
        "bu 1 aptal. bu 2 aptal.",
        "Bu 3 aptal. Yeni.",
    ]
    data = [as_test_set(tmp_path, "late", "tr", texts, [0, 0, 1, 1, 1])]
    folder = run_made_up(experiment, data=data, test=["forum", "late"])[0].folder
    counts = {(row["mlm"], row["test"]): row["overlap"] for row in xhate_ray.scores("out")}
    assert (counts["none", "late"], counts["filt", "late"], counts["filt", "forum"]) == (2, 4, 0)
    note = "2 of the texts of late.tr.test also stand in the filt corpus of tr, and are kept."
    report = write_report(folder)
    assert note in report.notes
    results = Results(folder)
    assert {cell.test.domain for cell in results.for_means(results.zero_shot)} == {
        "forum",
        "reviews",
    }
    assert any(line.startswith("Scores that enter no mean") for line in report.findings)
    assert "It has met" in report.summary.by_language["Turkish"][-1].lines[-1]
