"""The source-by-target matrix, and tables in another metric."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.browser import opened
from tests.helpers import command, score_rows
from tests.posts import four_sets, own_set
from tests.sweeps import run_made_up
from xhate_ray.data.benchmark import TrainSet
from xhate_ray.report.scores.best import best_cells
from xhate_ray.report.scores.results import Results
from xhate_ray.report.statistics.significance import holm
from xhate_ray.report.tables import formats, latex
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.report.writing import write_report
from xhate_ray.scoring.metrics import METRIC_NAMES, METRICS
from xhate_ray.store.external import ExternalSystem
from xhate_ray.store.folder import write_probabilities

LANGUAGES = {"chat": "de", "news": "de", "blog": "en", "shop": "tr"}
WITHOUT = {"de": "blog+shop", "en": "chat+news+shop", "tr": "chat+news+blog"}
BEST = "best foreign source (picked on test scores)"


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    place = tmp_path_factory.mktemp("matrix")
    sets = {"data": four_sets(place), "train": ["each", "leave-one-out"], "test": [*LANGUAGES]}
    return run_made_up(tiny, **sets, mlm_languages=[], out=place / "out")[0].folder


def matrix_rows(folder):
    rows = csv.DictReader(io.StringIO((folder.report / "matrix.csv").read_text(encoding="utf-8")))
    return {(row["value"], row["source"]): row for row in rows}


@pytest.mark.parametrize("metric", METRICS)
def test_the_matrix_holds_the_scores_of_any_metric_and_nothing_is_chosen_anew(
    metric, folder, capsys
):
    write_report(folder)
    before = score_rows(folder.path)
    code, said, _ = command(capsys, "report", folder.path, "--metric", metric)
    assert (code, score_rows(folder.path)) == (0, before)
    assert f"Source by target, {METRIC_NAMES[metric]}" in said
    scores = {(r["train"], r["test"]): r for r in before if r["metric"] == metric}
    matrix = matrix_rows(folder)
    for test, language in LANGUAGES.items():
        column = f"{test} ({language})"
        sources = {f"{name} ({x})": name for name, x in LANGUAGES.items()}
        for label, train in (sources | {"all other languages": WITHOUT[language]}).items():
            for value in ("score", "low", "high"):
                assert matrix[value, label][column] == scores[train, test][value]
        foreign = {
            name: float(scores[name, test]["score"])
            for name, x in LANGUAGES.items()
            if x != language
        }
        best = (min if metric == "fpr" else max)(foreign.values())
        assert foreign[matrix["name", BEST][column]] == float(matrix["score", BEST][column]) == best


def test_the_diagonal_is_outlined_and_one_seed_gets_no_verdict(folder, figures):
    (table,) = write_report(folder).matrices
    rows = list(table.rows.values())
    for place, column in enumerate(table.columns):
        assert [i for i, row in enumerate(rows) if row[column].is_outlined] == [place]
        assert not any(set(row[column].main) & set("▲▼★†") for row in rows)
    for file in ("report.html", "report.md", "summary.txt", "tables.tex"):
        said = " ".join((folder.report / file).read_text(encoding="utf-8").split())
        assert "picked on these test scores" in said
    assert "needs 3 seeds" in " ".join(table.notes)
    assert (folder.report / f"figures/{table.name}.png").exists()


@pytest.fixture
def with_verdicts(quick):
    """A deterministic matrix whose other languages guess, with two systems that do not."""
    sets = {"data": four_sets(), "train": ["each", "leave-one-out"], "test": [*LANGUAGES]}
    folder = run_made_up(quick, **sets)[0].folder
    results, unknown = Results(folder), TrainSet.of_domain(ExternalSystem.UNKNOWN_TRAINING, "", 0)
    for test in results.tests:
        labels = results.labels(test)
        for step in results.plan.candidates:
            is_right = labels if step.train == test.domain else np.arange(len(labels)) // 2 % 2
            write_probabilities(folder.of(step), test.name, is_right.astype(float))
        for name, answers in {"right": labels, "wrong": ~labels}.items():
            system = ExternalSystem(name, replace(unknown, train_parts=(), dev_parts=()))
            system.write(folder, test, answers.astype(float))
    return folder


def test_each_cell_is_tested_against_its_columns_other_languages(with_verdicts, capsys):
    (table,) = write_report(with_verdicts).matrices
    for test, language in LANGUAGES.items():
        column = f"{test} ({language})"
        marked = {row: x[column].main.strip("[]")[-1] for (row,), x in table.rows.items()}
        marked = {row: mark for row, mark in marked.items() if mark in "▲▼"}
        assert marked == {column: "▲", "right": "▲", "wrong": "▼"}
        assert matrix_rows(with_verdicts)["verdict", "wrong"][column] == "lower"
    tex = (with_verdicts.report / f"tables/{table.name}.tex").read_text(encoding="utf-8")
    assert tex.count(r"100.0$\uparrow$") == 8
    with (with_verdicts.report / "comparisons.csv").open(encoding="utf-8") as file:
        own = [r for r in csv.DictReader(file) if (r["question"], r["test"]) == ("source", "blog")]
    expected = holm([float(row["p"]) for row in own])
    assert [float(row["p_corrected"]) for row in own] == pytest.approx(expected, rel=0.01)

    words = "compare", with_verdicts.path, "quick blog (en)", "all other languages", "--json"
    found = json.loads(command(capsys, *words)[1])["comparisons"]
    assert [one["test"] for one in found if one["verdict"] == "higher"] == ["blog", "mean"]


def test_a_run_with_many_answers_ends_in_one_table(quick, capsys):
    names = [f"set{number}" for number in range(7)]
    data = [own_set(name, "de" if name < "set3" else "en") for name in names]
    out = run_made_up(quick, data=data, train=["each", "leave-one-out"], test=names)[0].folder.path
    said = command(capsys, "report", out)[1]
    assert (len(said.splitlines()) < 25, said.count("What helps each target")) == (True, 1)
    assert all(f"{name} (" in said for name in names)
    assert "Source by target" in command(capsys, "report", out, "--tables")[1]
    assert (out / "report/summary.txt").read_text(encoding="utf-8").count("\n\nSource by target")


def test_among_many_equally_near_sets_the_answer_takes_the_largest_join(quick):
    data = four_sets()
    data.append({"domain": "new", "language": "fr", "test": data[0]["test"]})
    sets = {"train": ["each", "leave-one-out"], "test": "new", "allow_unused_files": True}
    folder = run_made_up(quick, data=data, **sets)[0].folder
    assert [c.system.train.name for c in best_cells(Results(folder))] == ["chat+news+blog+shop"]


@pytest.mark.parametrize("metric", ["auroc", "fpr"])
def test_a_report_without_a_matrix_prints_its_tables_in_that_metric(metric, tiny, capsys):
    out = run_made_up(tiny)[0].folder.path
    said = command(capsys, "report", out, "--metric", metric)[1]
    (row,) = (
        row
        for row in score_rows(out)
        if (row["test"], row["language"], row["metric"]) == ("reviews", "tr", metric)
    )
    assert f"{float(row['score']):.1f}" in said.partition("Across domains and languages")[2]
    assert f"Scores are the {METRIC_NAMES[metric]}" in said
    assert not Path(out, "report/matrix.csv").exists()


def test_13_by_25_is_split_between_columns_and_loses_none():
    cells = ((r, c) for r in range(13) for c in range(25))
    entries = (((f"source{r} (de)",), f"target{c} (de)", Entry("50.0", "±4.0")) for r, c in cells)
    table = ReportTable.of("m", "M", ("trained on",), entries)
    parts = formats.fitting(replace(table, is_matrix=True), 80)
    assert tuple(column for part in parts for column in part.columns) == table.columns
    assert all(len(line) <= 80 for x in parts for line in formats.plain_table(x).splitlines())
    assert latex.files([table])["tables.tex"].count("50.0") == 13 * 25


@pytest.mark.slow
def test_on_any_screen_the_matrix_keeps_its_grid_and_the_page_its_width(folder):
    with opened(write_report(folder).folder / "report.html", 390) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        tops = page.eval_on_selector_all(
            ".matrix tbody tr:first-child td", "cells => cells.map(cell => cell.offsetTop)"
        )
        assert (len(tops), len(set(tops))) == (4, 1)
        page.set_viewport_size({"width": 1400, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= 1400
        assert page.eval_on_selector(".table:has(.matrix)", "box => box.clientWidth") > 1150
