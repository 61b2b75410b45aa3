"""docs/results: its page must say what its CSV files hold."""

import csv

import pytest

from benchmarks import publish
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.spec.experiment import Experiment


def rows_of(name):
    with open(publish.HOME / name, newline="") as file:
        return list(csv.DictReader(file))


def test_the_pages_tables_are_those_of_the_published_rows():
    page = (publish.HOME / "README.md").read_text(encoding="utf-8")
    assert publish.page_with(page, rows_of("scores.csv")) == page


def test_a_finished_row_replaces_its_cells_and_an_unfinished_one_is_left_out(monkeypatch, tmp_path):
    monkeypatch.setattr(publish, "HOME", tmp_path)
    columns = "cell", "score", "complete"
    for rows in ([("a", 1, True), ("b", 2, True)], [("a", 3, True), ("b", 4, False)]):
        publish.merged(
            "a.csv", columns, ["cell"], [dict(zip(columns, r, strict=True)) for r in rows]
        )
    assert [(row["cell"], row["score"]) for row in rows_of("a.csv")] == [("a", "3"), ("b", "2")]


@pytest.mark.parametrize(
    ("settings", "cuts"), [({}, [None, None]), ({"max_evaluations": 4}, [80, 400])]
)
def test_a_schedule_shorter_than_the_protocols_is_marked(settings, cuts):
    plan = Preparation(
        Experiment(models="xlm-roberta-base", train=["gao", "trac"], **settings)
    ).plan
    assert [publish.cut_at(group) for group in plan.groups] == cuts


@pytest.mark.parametrize(("name", "finetunes"), [("protocol", 3), ("minilm", 2)])
def test_the_experiment_files_make_a_plan(name, finetunes, tmp_path):
    experiment = Experiment.load(publish.HOME / f"{name}.toml").replace(data_dir=tmp_path)
    assert len(Preparation(experiment).plan.candidates) == finetunes
