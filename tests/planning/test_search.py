"""Optuna, pruning, and what a plan will cost."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import xhate_ray
from benchmarks.pruning import reordered, replay
from tests.helpers import as_toml, mlflow_runs, published_steps, run_here, score_rows, settled
from xhate_ray import XhateError
from xhate_ray.planning.pruning import is_hopeless
from xhate_ray.planning.studies import next_point
from xhate_ray.schedule import throughputs
from xhate_ray.schedule.draws import add_draw, scores_so_far
from xhate_ray.store.folder import ResultsFolder

curves = st.lists(st.integers(0, 100), min_size=1, max_size=25)
GRID = {"lr": [5e-6, 1e-5, 3e-5], "dropout": [0, 0.1], "batch_size": [16, 32]}


@given(curves, st.lists(curves, max_size=8), st.integers(1, 6))
def test_no_trial_is_pruned_in_its_grace_period_or_while_it_leads(curve, rivals, grace):
    if is_hopeless(curve, rivals, grace):
        assert len(curve) in [grace * 2**rung for rung in range(5)]
        assert max(curve) < max(max(rival[: len(curve)]) for rival in rivals)


def test_the_worse_half_is_pruned_and_a_slow_start_that_all_share_is_survived():
    rivals = [[0, 40], [0, 50], [0, 60], [99]]
    assert [is_hopeless([0, score], rivals, 2) for score in (45, 55)] == [True, False]
    assert not is_hopeless([0, 0], [[0, 0, 90]] * 3, 2)


def draws(experiment, count, score, **settings):
    group, drawn = settled(experiment, search="optuna", trials=count, **settings).plan.groups[0], {}
    for _ in range(count):
        point = next_point(group, drawn)
        assert point not in drawn
        drawn[point] = score(point)
    return list(drawn)


def test_a_replay_counts_what_pruning_saves_and_loses():
    early, late = [50, 50, 50, 50], [10, 20, 30, 60]
    assert replay([early, late], grace=2) == {
        "pruned": 1,
        "share_of_updates": 0.75,
        "dev_f1": 50,
        "dev_f1_unpruned": 60,
    }
    assert replay([late, early], grace=2)["dev_f1"] == 60
    for late_lr, lost in [(2, 0), (1, 10)]:
        trials = [{"lr": 1, "curve": early}, {"lr": late_lr, "curve": late}]
        assert reordered(trials, grace=2)["most_f1_lost"] == lost


def test_optuna_never_draws_a_point_twice(tiny):
    assert len(draws(tiny, 12, lambda point: point.lr, **GRID)) == 12


def test_optuna_stays_in_its_ranges_and_learns_from_the_scores(tiny):
    ranges = {"lr_range": [1e-6, 1e-2], "dropout_range": [0.1, 0.3]}
    low, high = (draws(tiny, 16, lambda p, s=sign: s * p.lr, **ranges) for sign in (-1, 1))
    assert all(1e-6 <= point.lr <= 1e-2 and 0.1 <= point.dropout <= 0.3 for point in low + high)
    assert sorted(point.lr for point in low[6:])[5] < sorted(point.lr for point in high[6:])[5] / 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"search": "optuna"}, "needs --trials"),
        ({"trials": 3}, "goes with --search optuna"),
        ({"search": "optuna", "trials": 3, "lr_range": [1e-3, 1e-5]}, "the lower one first"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(settings, message, tiny):
    with pytest.raises(XhateError, match=message):
        xhate_ray.plan(tiny, **settings)


def run(file, *options):
    words = [sys.executable, "-m", "xhate_ray", "run", file, "--out", "out", *options]
    ended = subprocess.run(words, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.mark.ray
def test_a_study_resumes_and_grows_without_training_a_point_twice(tiny, tmp_path):
    experiment = tiny.replace(**GRID, search="optuna", trials=3, max_evaluations=1, out="out")
    preparation = settled(experiment)
    backlog, (group,) = preparation.backlog, preparation.plan.groups
    for _ in range(3):
        group = add_draw(backlog, group, next_point(group, scores_so_far(backlog, group)))
    run_here(experiment, at_most=2)
    before = published_steps("out")
    said = run(as_toml(experiment, tmp_path / "e.toml"), "--trials", "6")
    assert said.count(": dev F1 ") == 4
    assert before.items() < published_steps("out").items()
    assert len(published_steps("out")) == 6
    assert {row["search"] for row in score_rows("out")} == {"optuna"}
    assert {run.info.status for run in mlflow_runs("out")[1]} == {"FINISHED"}
    assert xhate_ray.plan(experiment, search="grid", trials=None).to_train == 6


@pytest.mark.ray
def test_a_pruned_trial_never_counts_in_a_later_unpruned_sweep(tiny, tmp_path):
    grid = {"lr": [1e-8, 1e-7, 3e-3, 5e-3], "seeds": [1, 2], "eval_every": 30, "out": "out"}
    experiment = tiny.replace(**grid, metric="f1_macro", prune_grace=1, cpus_per_trial=None)
    run(as_toml(experiment, tmp_path / "e.toml"), "--prune")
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

    preparation, jobs = run_here(experiment)
    assert sum(job.action == "train" for job in jobs) == 2 * len(pruned)
    first_seeds = [folder.record(point[0]) for point in reversed(preparation.plan.groups[0].points)]
    assert [record.training.updates for record in first_seeds] == [120] * 4
    assert replay([record.dev_curve for record in first_seeds], grace=1)["share_of_updates"] < 0.7


def test_a_plan_has_a_cost_once_a_rate_is_measured(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert xhate_ray.plan(tiny).hours is None
    preparation = run_here(tiny, lr=3e-3, out="measured")[0]
    backlog, place = preparation.backlog, throughputs.Concurrency(slots=4, trials_per_gpu=2)
    (spent,) = [cost.seconds / 3600 for cost in backlog.finished.spent.values()]
    measured = throughputs.measure(backlog.finished.spent.values(), preparation.sizes(), place)
    throughputs.remember(preparation.folder, measured)
    plan = xhate_ray.plan(tiny, seeds=range(500))
    assert plan.hours[0] < 1000 * spent / 4 < plan.hours[1] < 2 * plan.hours[0]
    assert plan.gpu_hours == pytest.approx([2 * hours for hours in plan.hours], rel=0.02)
    assert xhate_ray.plan(tiny, device="cpu").hours is None
