"""Optuna, pruning, and what a plan will cost."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import xhate_ray
from benchmarks.pruning import reordered, replay
from tests.sweeps import run_here, settled
from tests.tiny import tried
from xhate_ray import XhateError
from xhate_ray.planning.selection import is_hopeless
from xhate_ray.planning.studies import next_point
from xhate_ray.schedule import throughputs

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


def suggestions(experiment, count, score, **settings):
    group, suggested = (
        settled(experiment, search="optuna", trials=count, **settings).plan.groups[0],
        {},
    )
    for _ in range(count):
        point = next_point(group, suggested)
        assert point not in suggested
        suggested[point] = score(point)
    return list(suggested)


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


def test_optuna_never_suggests_a_point_twice(tiny):
    assert len(suggestions(tiny, 12, lambda point: point.lr, **GRID)) == 12


def test_optuna_stays_in_its_ranges_and_learns_from_the_scores(tiny):
    ranges = {"lr_range": [1e-6, 1e-2], "dropout_range": [0.1, 0.3]}
    low, high = (suggestions(tiny, 16, lambda p, s=sign: s * p.lr, **ranges) for sign in (-1, 1))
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


def test_a_plan_has_a_cost_once_a_rate_is_measured(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    tried(Path(tiny.models[0]))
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
