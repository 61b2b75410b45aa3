"""HASOC's files and preset, and ensembles of folds."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import xhate_ray
from tests.helpers import PROJECT, command
from tests.sweeps import run_made_up, settled
from xhate_ray import Experiment, XhateError
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.benchmarks import hasoc
from xhate_ray.data.splits import hold_out, train_and_dev
from xhate_ray.report.writing import write_report
from xhate_ray.schedule.preparation import Preparation

COUNTS = {
    "en": [(5852, 2261), (1153, 288), (3708, 1856), (814, 423)],
    "de": [(3819, 407), (850, 136), (2373, 673), (526, 134)],
    "hi": [(4665, 2469), (1318, 605), (2963, 847), (663, 197)],
}


def test_the_preset_has_45_fine_tunes_and_names_each_missing_file():
    words = [sys.executable, PROJECT / "experiments/hasoc.py", "--plan", "--json"]
    ended = subprocess.run(words, capture_output=True)
    assert ended.returncode == 2, "a run would refuse"
    plan = json.loads(ended.stdout)
    assert (plan["finetunes"], plan["mlm_runs"]) == (45, 0)
    files = [line for line in plan["missing_inputs"] if "hasocfire.github.io" in line]
    assert len(files) == 9
    assert any("hasoc_2020_de_train.xlsx" in line for line in files)


@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        ({"languages": "de"}, [("hasoc2020-de.train", "hasoc2019-de.train")]),
        ({"hasoc_2020_only": True}, [(f"hasoc2020-{one}.train",) for one in COUNTS]),
        (
            {"hasoc_2020_only": True, "hasoc_together": True},
            [tuple(f"hasoc2020-{one}.train" for one in COUNTS)],
        ),
    ],
)
def test_the_ablations_and_a_language_change_the_training_sets(settings, parts):
    groups = Preparation(Experiment.load("hasoc").replace(head="cnn", **settings)).plan.groups
    assert [group.train.train_parts for group in groups] == parts


@pytest.mark.parametrize("language", COUNTS)
def test_the_released_files_read_with_their_counts(language, real_data):
    sources = hasoc.benchmark(real_data).sources
    names = [
        n for y in (2019, 2020) for n in (f"hasoc{y}-{language}.train", f"hasoc{y}.{language}.test")
    ]
    found = [sources[name].read(pytest.fail) for name in names]
    assert [(len(data.texts), sum(data.labels)) for data in found] == COUNTS[language]


def test_rounded_ids_shared_texts_and_the_papers_scores_are_reported(tiny, tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    book.active.append(["tweet_id", "text", "task1"])
    for row in range(30):
        book.active.append(
            [1.12375726342719e18 + row * 1e6, f"text {row}", ("NOT", "HOF")[row % 2]]
        )
    book.save(tmp_path / "hasoc_2020_de_train.xlsx")
    test = "tweet_id,text,task1\n1123757263427186690,text 1,HOF\n1123757263427186691,new,NOT\n"
    (tmp_path / "german_test_1509.csv").write_text(test)
    settings = {"languages": "de", "hasoc_2020_only": True, "epochs": 1, "folds": 2, "head": "cnn"}
    preset = Experiment.load("hasoc").replace(models=tiny.models, data_dir=tmp_path, **settings)
    report = write_report(run_made_up(preset)[0].folder)
    notes = " ".join(report.notes)
    assert "30 of the ids of hasoc_2020_de_train.xlsx look rounded" in notes
    assert "1 of the texts of hasoc2020.de.test also stand in hasoc2020-de.train" in notes
    assert "Scores are the macro F1" in notes
    assert "differ from the protocol: epochs 1, folds 2." in notes
    (quoting,) = [note for table in report.tables for note in table.notes if "51.8" in note]
    assert "not comparable" in quoting
    assert not any(row["published"] for row in report.scores)


@given(st.lists(st.tuples(st.integers(0, 150), st.integers(0, 1))), st.integers(2, 7))
def test_folds_are_disjoint_and_stratified_in_any_order_of_rows(rows, folds):
    label_of = {str(text): label for text, label in rows}
    texts = tuple(str(text) for text, _ in rows)
    data, backwards = (LabelledTexts(t, tuple(map(label_of.get, t))) for t in (texts, texts[::-1]))
    splits = [hold_out(data, folds, fold + 1) for fold in range(folds)]
    assert Counter(text for _, held in splits for text in held.texts) == Counter(texts)
    for kept, held in splits:
        assert len(kept.texts) + len(held.texts) == len(texts)
        assert not set(kept.texts) & set(held.texts)
    for label in (0, 1):
        counts = [sum(label_of[text] == label for text in set(held.texts)) for _, held in splits]
        assert max(counts) - min(counts) <= 1
    assert set(hold_out(backwards, folds, 1)[1].texts) == set(splits[0][1].texts)


def test_all_heads_and_seeds_get_the_same_folds(tiny):
    preparation = settled(tiny, head=["pooler", "cnn", "onlstm"], folds=3, seeds=[1, 2])
    read, steps = preparation.folder.texts, preparation.plan.candidates
    assert len({(step.fold, train_and_dev(step, read)) for step in steps}) == 3


def test_an_ensemble_averages_its_folds_probabilities(tiny):
    preparation, _ = run_made_up(tiny, folds=3, lr=3e-3, out="out")
    folder, steps = preparation.folder, preparation.plan.candidates

    def macro(labels, probabilities):
        return 100 * f1_score(labels, probabilities >= 0.5, average="macro")

    labels = folder.texts("forum.en.test").labels
    tested = [folder.probabilities(step, "forum.en.test") for step in steps]
    held_out = [label for step in steps for label in train_and_dev(step, folder.texts)[1].labels]
    out_of_fold = np.concatenate([folder.probabilities(step, "dev") for step in steps])
    (table,) = [table for table in write_report(folder).tables if table.name == "folds"]
    rows = {row[-1]: entries for row, entries in table.rows.items()}
    assert rows["fold 2"]["forum en"].main == f"{macro(labels, tested[1]):.1f}"
    assert rows["out of fold"]["held out"].main == f"{macro(held_out, out_of_fold):.1f}"
    cell = {"test": "forum", "language": "en", "metric": "f1_macro"}
    (row,) = [row for row in xhate_ray.scores("out") if cell.items() <= row.items()]
    assert row["score"] == pytest.approx(macro(labels, np.mean(tested, axis=0)), abs=1e-4)
    assert (row["folds"], row["seeds"]) == (3, 1)


def test_a_mistyped_head_and_too_many_folds_are_refused(tiny, capsys):
    assert 'Did you mean "onlstm"' in command(capsys, "run", "hasoc", "--head", "on-lstm")[2]
    with pytest.raises(XhateError, match="fewer --folds"):
        settled(tiny, folds=100)
