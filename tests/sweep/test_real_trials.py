"""Real trainings through Tune, one at a time: a study, pruning, few-shot runs and a hang."""

import os
import signal
from pathlib import Path

import psutil
import pytest

import xhate_ray
from benchmarks.pruning import replay
from tests.helpers import as_toml, command, mlflow_runs, published_steps, score_rows, step_runs
from tests.logical_cluster import arrivals, arrive, joined_cluster
from tests.planning.test_search import GRID
from tests.processes import wait_for
from tests.schedule.test_few_shot import chat, curve
from tests.sweeps import (
    execute_made_up,
    hurry_while_frozen,
    run_made_up,
    run_once,
    settled,
    sweep,
    with_mlflow,
)
from xhate_ray.planning.studies import next_point
from xhate_ray.report.writing import write_report
from xhate_ray.schedule.suggestions import add_suggestion, scores_so_far
from xhate_ray.store.folder import ResultsFolder
from xhate_ray.worker import execute

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("_cluster")]


@pytest.fixture(scope="module")
def _cluster():
    with joined_cluster(1):
        yield


def test_a_study_resumes_and_grows_without_training_a_point_twice(tiny, capsys):
    experiment = tiny.replace(**GRID, search="optuna", trials=3, max_evaluations=1, out="out")
    preparation = settled(experiment)
    backlog, (group,) = preparation.backlog, preparation.plan.groups
    for _ in range(3):
        group = add_suggestion(backlog, group, next_point(group, scores_so_far(backlog, group)))
    run_made_up(experiment, at_most=2)
    before = published_steps("out")
    assert sweep(experiment, execute_made_up, trials=6).complete
    assert capsys.readouterr().out.count(": dev F1 ") == 4
    assert before.items() < published_steps("out").items()
    assert len(published_steps("out")) == 6
    assert {row["search"] for row in score_rows("out")} == {"optuna"}
    assert {run.info.status for run in mlflow_runs("out")[1]} == {"FINISHED"}
    assert xhate_ray.plan(experiment, search="grid", trials=None).to_train == 6


def test_a_pruned_trial_never_counts_in_a_later_unpruned_sweep(tiny, tmp_path, capsys):
    grid = {"lr": [1e-8, 1e-7, 3e-3, 5e-3], "seeds": [1, 2], "eval_every": 30, "test": "forum"}
    experiment = tiny.replace(**grid, metric="f1_macro", prune_grace=1, out=with_mlflow("out"))
    assert command(capsys, "run", as_toml(experiment, tmp_path / "e.toml"), "--prune")[0] == 0
    folder = ResultsFolder("out")
    (group,) = folder.sweep().groups
    pruned = folder.pruned(group).values()
    assert {1e-8, 1e-7} <= {record.step.lr for record in pruned}
    assert all(record.training.updates < 120 for record in pruned)
    assert len(published_steps("out")) == 8 - 2 * len(pruned)
    notes = (folder.report / "report.md").read_text(encoding="utf-8")
    assert "The search was not the protocol's whole grid: grid, pruned." in notes
    assert {(row["search"], row["complete"]) for row in score_rows("out")} == {
        ("grid, pruned", "True")
    }
    tagged = [run for run in mlflow_runs("out")[1] if run.data.tags.get("stop_reason") == "pruned"]
    assert [run.info.status for run in tagged] == ["KILLED"] * len(pruned)
    assert xhate_ray.plan(experiment, prune=True).to_train == 0

    preparation, jobs = run_once(experiment)
    assert sum(job.action == "train" for job in jobs) == 2 * len(pruned)
    first_seeds = [folder.record(point[0]) for point in reversed(preparation.plan.groups[0].points)]
    assert [record.training.updates for record in first_seeds] == [120] * 4
    assert replay([record.dev_curve for record in first_seeds], grace=1)["share_of_updates"] < 0.7


def test_encodings_and_few_shot_runs_go_through_tune_into_mlflow(quick):
    with_mlflow("out")
    xhate_ray.run(quick, shots=[0, 10], draws=2, **chat())
    assert curve() == [(0, 0), (10, 2)]
    runs = mlflow_runs("out")[1]
    kinds = sorted(run.data.tags["kind"] for run in runs if run.info.status == "FINISHED")
    assert kinds == ["encoding"] * 4 + ["group", "probe"] + ["refit"] * 3 + ["summary"]
    (group,) = [run for run in runs if run.data.tags["kind"] == "group"]
    assert "test/de/chat/f1_macro/shots10" in group.data.metrics
    assert "penalty" in group.data.params


def test_a_hung_trial_is_stopped_and_the_sweep_ends_with_undisturbed_scores(tiny, monkeypatch):
    marker = Path("frozen").absolute()

    def freeze_once(order, log):
        """The whole process stops in the middle of the first training, as if for ever."""

        def log_or_freeze(point):
            log(point)
            if is_first and point["update"] == 18:
                marker.touch()
                os.kill(os.getpid(), signal.SIGSTOP)

        is_first = arrive(order) == 1
        execute(order, log_or_freeze)

    hurry_while_frozen(monkeypatch, marker)
    experiment = tiny.replace(checkpoint_minutes=1e-9)
    write_report(run_once(experiment, out="undisturbed")[0].folder)
    assert sweep(experiment, freeze_once).complete

    assert score_rows("out") == score_rows("undisturbed")
    frozen, *later = arrivals()
    assert [trial["step"] for trial in later].count(frozen["step"]) == 1
    assert len(later) == 2
    wait_for(lambda: not psutil.pid_exists(frozen["process"]), 30)
    said = Path("out/sweep.log").read_text()
    assert f"{frozen['step']} on " in said
    assert "it hung, with no sign of life for 6 min" in said
    assert [run.info.status for run in step_runs(mlflow_runs("out")[1])] == ["FINISHED"] * 2
