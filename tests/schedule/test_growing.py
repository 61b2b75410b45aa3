"""What a second run of a folder does, and which weights stay."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import xhate_ray
from tests.helpers import a_finetune, as_toml, command, published_steps
from tests.sweeps import run_here, run_made_up, run_once, settled
from xhate_ray import Experiment, XhateError
from xhate_ray.files.json_files import write_json
from xhate_ray.planning import selection
from xhate_ray.schedule import forecasts
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.schedule.throughputs import guessed
from xhate_ray.steps.inputs import Cost
from xhate_ray.store.folder import RECORD


def with_weights(preparation):
    return [
        step for step in preparation.plan.candidates if preparation.folder.weights(step).exists()
    ]


def winner(preparation):
    return selection.winner(preparation.plan.groups[0], preparation.backlog.finished.dev)


def test_the_same_command_trains_only_what_is_missing(tiny, tiny_models):
    experiment = tiny.replace(lr=3e-3, mlm=["none", "filt"])
    assert len(run_made_up(experiment, at_most=3)[1]) == 3
    assert len(run_made_up(experiment)[1]) == 1
    assert run_made_up(experiment)[1] == []
    assert [job.step.seed for job in run_made_up(experiment, seeds=[1, 2])[1]] == [2, 2]
    _, jobs = run_made_up(experiment, models=[*tiny.models, tiny_models["bert"]])
    assert [job.step.model.name for job in jobs] == ["tiny-bert"] * 3


@pytest.mark.parametrize(("keep", "kept"), [("winners", 1), ("all", 2), ("none", 0)])
def test_whose_weights_are_kept(keep, kept, tiny):
    tiny = tiny.replace(max_evaluations=1)
    preparation, _ = run_here(tiny, keep_weights=keep)
    assert len(with_weights(preparation)) == kept
    assert keep == "none" or set(winner(preparation)) <= set(with_weights(preparation))
    assert len({file.stat().st_mode for file in preparation.folder.path.glob("f*/*/*.*")}) == 1
    assert len(with_weights(settled(tiny))) == kept, "a later run's default deletes nothing"


def test_a_later_test_set_is_predicted_by_the_winner_alone(tiny, capsys, tmp_path):
    experiment = tiny.replace(mlm="filt", max_evaluations=1)
    run_here(experiment, test="forum", out="grown")
    before = published_steps("grown")
    plan = command(capsys, "run", as_toml(experiment, tmp_path / "e.toml", out="grown"), "--plan")[
        1
    ]
    assert "from kept weights: 1 winner" in plan
    grown, (job,) = run_here(experiment, out="grown")
    assert (job.action, [job.step]) == ("predict", winner(grown))
    assert published_steps("grown") == before
    shutil.copytree("grown", "again", ignore=shutil.ignore_patterns("finetunes"))
    at_once, _ = run_here(experiment, out="again")
    probabilities = (
        run.folder.probabilities(job.step, "reviews.tr.test") for run in (grown, at_once)
    )
    np.testing.assert_array_equal(*probabilities)


def test_a_later_test_set_retrains_the_winner_if_no_weights_were_kept(tiny):
    first, _ = run_once(tiny, test="forum", keep_weights="none")
    assert xhate_ray.plan(tiny, test="reviews", keep_weights="none").to_retrain == 1
    grown, (job,) = run_once(tiny, test="reviews", keep_weights="none")
    assert (job.action, [job.step]) == ("retrain", winner(first))
    assert len(grown.folder.predicted(job.step)) == 6


def test_a_seed_that_makes_a_dropped_point_the_best_retrains_that_one_step(tiny):
    first, _ = run_once(tiny)
    assert xhate_ray.plan(tiny, seeds=[1, 2]).may_retrain == 1
    (loser,) = set(first.plan.candidates) - set(winner(first))
    second, _ = run_once(tiny, seeds=[2], keep_weights="all")
    for step in second.plan.candidates:  # Let the second seed speak clearly for the loser.
        record = second.folder.record(step)
        record.training.best["dev/f1_abusive"] = 1000 * (step.point == loser.point)
        write_json(second.folder.of(step) / RECORD, record)
    stored = first.folder.probabilities(loser, "dev")
    both, jobs = run_once(tiny, seeds=[1, 2])
    assert [(job.action, job.step) for job in jobs] == [("retrain", loser)]
    assert [step for step in with_weights(both) if step.seed == 1] == [loser]
    np.testing.assert_array_equal(both.folder.probabilities(loser, "dev"), stored)


@given(st.permutations(range(8)), st.lists(st.integers(0, 3), min_size=8, max_size=8))
def test_a_point_that_was_called_beaten_never_wins(order, scores):
    grid = {"lr": [1e-5, 3e-5], "dropout": [0, 0.1], "seeds": [1, 2]}
    (group,) = Preparation(Experiment(models="roberta-base", train="gao", **grid)).plan.groups
    dev, beaten = {}, set()
    for index in order:
        dev[group.candidates[index].key] = scores[index]
        beaten |= set(selection.beaten(group, dev))
    sums = [scores[i] + scores[i + 1] for i in range(0, 8, 2)]
    assert selection.winner(group, dev) == group.points[sums.index(max(sums))]
    assert beaten == set(group.candidates) - set(selection.winner(group, dev))


def test_the_plan_of_a_finished_sweep_needs_no_model_and_the_folder_may_move(tiny, tmp_path):
    shutil.copytree(tiny.models[0], "encoder")
    experiment = tiny.replace(models=tmp_path / "encoder")
    assert 1e5 < xhate_ray.plan(experiment).disk_bytes < 1e6
    run_made_up(experiment, out="here")
    shutil.rmtree("encoder")
    shutil.move("here", "there")
    plan = xhate_ray.plan(experiment, out="there")
    assert (plan.done, plan.to_train, plan.missing_inputs, plan.disk_bytes) == (2, 0, [], 0)


def test_inputs_that_have_changed_are_refused(tiny, tmp_path):
    shutil.copytree(tiny.models[0], "encoder")
    (tmp_path / "tr.txt").write_text("Bir aptal.\nİki aptal.\n", encoding="utf-8")
    experiment = tiny.replace(models="encoder", mlm="rand", corpus="tr=tr.txt")
    settled(experiment)
    for path, what in [("encoder/config.json", "the model"), ("tr.txt", "the corpus")]:
        with open(path, "a") as file:
            file.write("\n")
        with pytest.raises(XhateError, match=f"{what} .* has changed"):
            settled(experiment)


def test_the_time_left_waits_for_a_step_that_trains(tiny):
    def seconds_left_after_one_more_step():
        return seconds_left(run_made_up(tiny, at_most=1, mlm="filt")[0])

    assert seconds_left_after_one_more_step() is None, "only the corpus is drawn"
    assert seconds_left_after_one_more_step() > 0


def test_predicting_a_new_test_set_is_not_forecast_as_a_training(tiny):
    run_made_up(tiny, lr=3e-3, test="forum")
    preparation = settled(tiny, lr=3e-3)
    backlog = preparation.backlog
    assert [job.action for job in backlog.queue.open.values()] == ["predict"]
    assert seconds_left(preparation) is None


def test_open_steps_are_taken_to_cost_what_finished_ones_of_their_kind_did(tiny):
    preparation, _ = run_here(tiny, at_most=2, seeds=range(5), max_evaluations=2)
    mean = sum(spent.seconds for spent in preparation.backlog.finished.spent.values()) / 2
    assert seconds_left(preparation) == pytest.approx(8 * mean, rel=0.1)
    assert seconds_left(preparation, slots=4) == pytest.approx(2 * mean, rel=0.1)


def seconds_left(preparation, slots=1):
    return forecasts.seconds_left(preparation.backlog, preparation.sizes(), {}, slots)


@given(st.floats(1, 500), st.integers(1, 10**6), st.integers(0, 10**6))
def test_the_likely_time_lies_within_its_range_after_texts_of_any_length(tokens, least, more):
    speed = replace(guessed(has_gpu=True, layer_weights=10**6), tokens_a_text=tokens)
    sizes = SimpleNamespace(model=lambda name: SimpleNamespace(layer_weights=10**6))
    cost = Cost(texts=(least, least + more), data="not yet downloaded")
    found = forecasts.Estimator([speed], [], sizes).seconds(a_finetune(), cost)
    assert found.low <= found.likely <= found.high
