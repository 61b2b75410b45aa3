"""The source-by-target matrix, and tables in another metric."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import pytest

from tests.browser import opened
from tests.helpers import command, score_rows
from tests.posts import four_sets
from tests.sweeps import run_made_up
from xhate_ray.report.scores.best import best_cells
from xhate_ray.report.scores.results import Results
from xhate_ray.report.tables import formats, latex
from xhate_ray.report.tables.table import Entry, ReportTable
from xhate_ray.report.writing import write_report
from xhate_ray.scoring.metrics import METRIC_NAMES, METRICS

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


def test_the_diagonal_and_one_foreign_source_are_marked_in_each_column(folder, figures):
    (table,) = write_report(folder).matrices
    rows = list(table.rows.values())
    for place, column in enumerate(table.columns):
        assert [i for i, row in enumerate(rows) if row[column].is_outlined] == [place]
        assert sum("★" in row[column].main for row in rows) == 1
    for file in ("report.html", "report.md", "summary.txt", f"tables/{table.name}.tex"):
        said = " ".join((folder.report / file).read_text(encoding="utf-8").split())
        assert "picked on these test scores" in said
    assert (folder.report / f"figures/{table.name}.png").exists()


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
