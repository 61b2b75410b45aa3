"""What starts, what is tried again and where, decided without Ray and without training."""

import itertools
from functools import partial
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.without_training import EVALUATIONS, publish_noise
from tests.helpers import Clock, mlflow_runs, step_runs
from tests.sweeps import settled, with_mlflow
from xhate_ray import XhateError
from xhate_ray.cluster.capacity import Node, Supply, slot_for
from xhate_ray.cluster.cards import Card, Cards
from xhate_ray.cluster.fleet import Fleet
from xhate_ray.schedule.display import Display, running_lines
from xhate_ray.schedule.progress import read_status
from xhate_ray.schedule.silence import Silence
from xhate_ray.store import lock
from xhate_ray.sweep.dispatch import Dispatcher
from xhate_ray.tracking.mirror import Mirror

FIRST, SECOND = (Card("a", "a", index) for index in "01")
CUDA_ERROR = "CUDA error: an illegal memory access"


def node(name="a", cpus=4, gpus=0, gigabytes=500):
    return Node(name, name, f"{name}.invalid", cpus, gpus, gigabytes * 1e9)


class Sweep:
    """A dispatcher, and the calls that Tune would make on it. `nodes` may be changed."""

    def __init__(self, experiment, *nodes, **settings):
        preparation, display = settled(experiment, **settings), Display()
        self.nodes, self.folder = list(nodes), preparation.folder
        self.fleet = Fleet(preparation.experiment, [], "head", display, lambda: list(self.nodes))
        self.dispatcher = Dispatcher(preparation, self.fleet, Mirror(self.folder, print), display)
        self._ids = map(str, itertools.count())

    def issue(self):
        trial = next(self._ids)
        return trial if self.dispatcher.next_order(trial) else None

    def start(self, card=None):
        trial = self.issue()
        assert card is None or self.dispatcher.placed(trial, card)
        self.dispatcher.started(trial, "a")
        return trial

    def step(self, trial):
        return self.dispatcher.issued[trial].job.step

    def evaluate(self, trial, update, score=50):
        point = {"update": update, "seconds": 1, "horizon": 99, "tokens": 9}
        return self.dispatcher.reported(trial, point | {"dev/f1_abusive": score})

    def finish(self, trial):
        publish_noise(self.dispatcher.issued[trial], lambda point: None)
        self.dispatcher.succeeded(trial)

    def failures(self):
        return [failed.cause for failed in self.dispatcher.status().failed]


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Leave the note that `ray up` leaves on a head."""
    monkeypatch.setenv("HOME", str(tmp_path))
    return lambda **config: Path("ray_bootstrap_config.yaml").write_text(yaml.safe_dump(config))


# Placement.


def test_trial_sizes_follow_the_nodes(tiny):
    def size(*nodes, expected=False, weights=0, **settings):
        slot = slot_for(
            tiny.replace(cpus_per_trial=None, **settings), list(nodes), expected, weights
        )
        return slot.gpu, slot.cpus

    assert size(node(cpus=2)) == (False, 2)
    assert size(node(cpus=0), node(cpus=64)) == (False, 4)
    assert size(node(cpus=64, gigabytes=20)) == (False, 22)
    assert size(node(cpus=64, gigabytes=22)) == (False, 16)
    assert size(node(cpus=64, gigabytes=22), weights=303_000_000) == (False, 64)
    assert size(node(cpus=64, gigabytes=20), mlm=["none", "filt"]) == (False, 32)
    assert size(node(cpus=8), node(cpus=8, gpus=1)) == size(node(cpus=0), expected=True)
    assert size(node(cpus=0), expected=True) == (True, 1)
    assert size(node(cpus=8, gpus=1), device="cpu") == (False, 4)
    assert Supply(workers=("a.invalid", "b.invalid")).absent([node()]) == ["b.invalid"]


def test_tune_holds_two_trials_more_than_can_run(tiny):
    sweep = Sweep(tiny, node(gpus=3), seeds=range(5))
    trials = list(iter(sweep.issue, None))
    assert len(trials) == 3 + 2
    sweep.finish(trials[0])
    assert len(list(iter(sweep.issue, None))) == 1
    sweep.nodes.append(node("b", gpus=2))
    sweep.fleet.refresh()
    assert len(list(iter(sweep.issue, None))) == 2


def test_a_corpus_takes_no_gpu_and_children_wait_for_their_parent(tiny):
    sweep = Sweep(tiny, node(gpus=4), mlm=["none", "filt"], lr=3e-3)
    corpus, plain = iter(sweep.issue, None)
    assert [sweep.dispatcher.issued[trial].slot.gpu for trial in (corpus, plain)] == [False, True]
    sweep.finish(corpus)
    (mlm,) = iter(sweep.issue, None)
    parent = sweep.step(mlm)
    sweep.finish(mlm)
    (child,) = iter(sweep.issue, None)
    assert sweep.step(child).parent == parent
    for trial in (plain, child):
        assert not sweep.dispatcher.exhausted
        sweep.finish(trial)
    assert (sweep.dispatcher.exhausted, sweep.dispatcher.stopped().complete) == (True, True)


def test_others_fill_the_slots_during_mlm_and_children_follow_their_parent_at_once(tiny):
    sweep = Sweep(tiny, node(gpus=3), mlm=["none", "rand", "filt"], seeds=range(3))
    running, begun = [], []
    while not sweep.dispatcher.exhausted:
        for trial in iter(sweep.issue, None):
            running.append(trial)
            begun.append(sweep.step(trial).label)
        # The filt run ends only after every step that does not need it.
        running.sort(key=lambda trial: sweep.step(trial).label.endswith("filt-tr"))
        sweep.finish(running.pop(0))
    assert len(set(begun)) == len(begun) == 21
    assert all("filt-tr_forum" in label for label in begun[-6:])


def test_trials_move_to_gpus_that_come_late_and_never_back(tiny, capsys):
    sweep = Sweep(tiny, node(cpus=2), seeds=[1, 2])
    steps = [sweep.step(sweep.start()) for _ in range(2)]
    assert not sweep.dispatcher.outdated
    sweep.nodes.append(node("b", gpus=1))
    sweep.fleet.refresh()
    assert sweep.dispatcher.outdated
    sweep.dispatcher.recall()
    assert "Moving 2 trials to the GPUs." in capsys.readouterr().out
    assert [sweep.step(sweep.issue()) for _ in range(2)] == steps
    sweep.nodes.pop()
    sweep.fleet.refresh()
    assert "No node is left that can take a trial." in capsys.readouterr().out
    assert {order.slot.gpu for order in sweep.dispatcher.issued.values()} == {True}
    assert not sweep.dispatcher.outdated


def test_an_unfit_node_gets_no_more_trials_and_its_job_goes_to_another(tiny):
    sweep = Sweep(tiny, node(gpus=1), node("b", gpus=2))
    step = sweep.step(trial := sweep.issue())
    sweep.dispatcher.refused_by_node(trial, "b", "its code is old.")
    assert (sweep.fleet.slots, sweep.step(sweep.issue())) == (1, step)
    assert sweep.dispatcher.status().set_aside == ("node b (b.invalid): its code is old.",)


def test_an_autoscaler_with_no_fit_node_to_bring_is_not_waited_for(tiny, launch):
    def fleet(resources, **settings):
        types = {"worker": {"max_workers": 4, "resources": resources}}
        launch(provider={"type": "aws"}, available_node_types=types)
        return Sweep(tiny, node(cpus=2), **settings).fleet

    with pytest.raises(XhateError, match="a GPU and 1 CPU, and no node has that, or can be"):
        fleet({"CPU": 4}, device="gpu").require_room()
    with pytest.raises(XhateError, match="a GPU and 8 CPUs, and no node has that, or can be"):
        fleet({"CPU": 4, "GPU": 1}, cpus_per_trial=8).require_room()
    fleet({"CPU": 4, "GPU": 1}).require_room()


@pytest.mark.slow
def test_the_pace_between_evaluations_is_shown_and_is_no_part_of_a_curve(tiny):
    sweep = Sweep(tiny, node(), lr=1e-4, prune=True, out=with_mlflow("out"))
    dispatcher, trial = sweep.dispatcher, sweep.start()
    with dispatcher.mirror, lock.hold(sweep.folder.lock, pytest.fail):
        dispatcher.reported(trial, {"update": 3, "seconds": 2, "horizon": 40, "tokens": 500})
        dispatcher.refresh()
        (line,) = running_lines(read_status(sweep.folder))
        assert "update 3 of 40, 250 tokens/s, 2 s" in line
        publish_noise(dispatcher.issued[trial], partial(dispatcher.reported, trial))
        dispatcher.succeeded(trial)
    client, runs = mlflow_runs("out")
    (run,) = step_runs(runs)
    assert len(client.get_metric_history(run.info.run_id, "train/loss")) == EVALUATIONS


# Retries.


def test_a_failure_is_final_and_blocks_only_its_children(tiny):
    sweep = Sweep(tiny, node(), mlm=["none", "filt"])
    sweep.dispatcher.failed(sweep.start(), "the corpus is empty.", "details")
    for trial in iter(sweep.issue, None):
        sweep.finish(trial)
    assert sweep.dispatcher.exhausted
    for status in (sweep.dispatcher.stopped(), read_status(sweep.folder)):
        assert (status.done, status.blocked) == (2, 3)
        assert [failed.cause for failed in status.failed] == ["the corpus is empty."]


def test_a_lost_step_goes_first_and_fails_after_six_losses_in_a_row(tiny):
    sweep, steps = Sweep(tiny, node()), set()
    for _ in range(6):
        assert sweep.failures() == []
        steps.add(sweep.step(trial := sweep.start()))
        sweep.dispatcher.lost(trial, "its worker died", "")
    assert (len(steps), sweep.failures()) == (1, ["its worker died, 6 times in a row."])
    sweep.finish(sweep.start())
    assert (sweep.dispatcher.exhausted, sweep.dispatcher.stopped().done) == (True, 1)


@pytest.mark.parametrize(("updates", "fails"), [(range(1, 21), False), ([7] * 6, True)])
def test_only_getting_further_than_before_forgives_losses(updates, fails, tiny):
    sweep = Sweep(tiny, node())
    for update in updates:
        sweep.evaluate(trial := sweep.start(), update)
        sweep.dispatcher.lost(trial, "its worker died", "")
    assert bool(sweep.failures()) == fails


def test_a_hopeless_trial_is_stopped_and_its_other_seeds_never_start(tiny):
    sweep = Sweep(tiny, node(), seeds=[1, 2], prune=True, prune_grace=1)
    good, bad = sweep.start(), sweep.start()
    assert (sweep.evaluate(good, 1, score=80), sweep.evaluate(bad, 1, score=10)) == (True, False)
    sweep.dispatcher.succeeded(bad)
    sweep.finish(good)
    (last,) = iter(sweep.issue, None)
    assert (sweep.step(last).lr, sweep.step(last).seed) == (3e-3, 2)
    assert sweep.dispatcher.status().pruned == 2


def test_a_pruned_point_that_was_later_trained_to_its_end_counts_as_finished(tiny):
    pruning = {"prune": True, "prune_grace": 1}
    sweep = Sweep(tiny, node(), **pruning)
    good, bad = sweep.start(), sweep.start()
    sweep.evaluate(good, 1, score=80)
    sweep.evaluate(bad, 1, score=10)
    sweep.dispatcher.succeeded(bad)
    sweep.finish(good)
    assert Sweep(tiny, node(), **pruning).dispatcher.status().pruned == 1
    unpruned = Sweep(tiny, node())
    unpruned.finish(unpruned.start())
    status = Sweep(tiny, node(), **pruning).dispatcher.status()
    assert (status.done, status.pruned) == (2, 0)


# Cards.


def test_a_card_on_which_a_step_fails_is_set_aside_and_takes_no_trial(tiny):
    sweep = Sweep(tiny, node(gpus=2))
    step = sweep.step(trial := sweep.start(FIRST))
    sweep.dispatcher.failed_on_gpu(trial, CUDA_ERROR, "")
    assert (sweep.fleet.slots, sweep.dispatcher.placed(sweep.issue(), FIRST)) == (1, False)
    trial = sweep.start(SECOND)
    assert sweep.step(trial) == step
    sweep.finish(trial)
    assert sweep.dispatcher.stopped().set_aside == (f"GPU 0 of a: {CUDA_ERROR}",)
    assert read_status(sweep.folder).set_aside == (f"GPU 0 of a: {CUDA_ERROR}",)


def test_a_step_that_fails_on_two_cards_is_at_fault_and_the_cards_come_back(tiny):
    sweep = Sweep(tiny, node(gpus=3))
    for card in (FIRST, SECOND):
        sweep.dispatcher.failed_on_gpu(sweep.start(card), CUDA_ERROR, "")
    assert sweep.failures() == [f"{CUDA_ERROR} (on two cards)"]
    assert (sweep.fleet.slots, sweep.dispatcher.status().set_aside) == (3, ())


def test_the_only_card_stays_and_a_step_gets_two_tries_on_it(tiny):
    sweep = Sweep(tiny, node(gpus=1))
    for _ in range(2):
        assert (sweep.failures(), sweep.fleet.slots) == ([], 1)
        sweep.dispatcher.failed_on_gpu(sweep.start(FIRST), CUDA_ERROR, "")
    assert sweep.failures() == [f"{CUDA_ERROR} (twice, and there is no other card)"]


@pytest.mark.parametrize(("gpus", "slots_left"), [(2, 1), (1, 1)])
def test_two_deaths_in_a_row_set_a_card_aside_unless_it_is_the_last(gpus, slots_left, tiny):
    sweep = Sweep(tiny, node(gpus=gpus))
    sweep.dispatcher.lost(sweep.start(FIRST), "its worker died", "")
    sweep.finish(sweep.start(FIRST))
    sweep.dispatcher.lost(sweep.start(FIRST), "its worker died", "")
    assert sweep.fleet.slots == gpus
    sweep.dispatcher.lost(sweep.start(FIRST), "its worker died", "")
    assert sweep.fleet.slots == slots_left


@pytest.mark.parametrize("has_begun", [False, True])
def test_an_unfit_card_hands_its_job_on(has_begun, tiny, capsys):
    sweep = Sweep(tiny, node(gpus=2))
    step = sweep.step(trial := sweep.issue())
    sweep.dispatcher.placed(trial, FIRST)
    if has_begun:
        sweep.dispatcher.started(trial, "a")
    sweep.dispatcher.refused_by_card(trial, "another program holds its memory.")
    assert (sweep.fleet.cards.aside, sweep.step(sweep.issue())) == ({FIRST}, step)
    assert ("It will resume" in capsys.readouterr().out) == has_begun


@given(st.lists(st.tuples(st.sampled_from("012"), st.sampled_from(["a", "b", None]))))
def test_blaming_a_step_frees_the_cards_that_only_it_accused(faults):
    cards, first_accuser = Cards(), {}
    for index, step in faults:
        cards.set_aside(Card("node", "host", index), "cause", step)
        first_accuser.setdefault(index, step)
    cards.blame("a")
    expected = {index for index, step in first_accuser.items() if step != "a"}
    assert {card.index for card in cards.aside} == expected


def test_a_card_comes_back_after_its_rest_and_is_shown_until_it_finishes_a_step(monkeypatch):
    monkeypatch.setattr("xhate_ray.cluster.cards._FIRST_REST_SECONDS", 0)
    cards, card = Cards(), Card("node", "host", "0")
    cards.set_aside(card, "another program holds its memory.")
    assert (cards.aside, list(cards.causes)) == (set(), [card])
    cards.note_success(card)
    assert not cards.causes


# Hangs.


@pytest.fixture
def minutes_to_hang(monkeypatch):
    """Let a trial stay silent, a second at a time, until it is given up."""
    clock = Clock()
    monkeypatch.setattr("xhate_ray.sweep.dispatch.Silence", partial(Silence, clock=clock))

    def wait(sweep, trial):
        began = clock.now
        while not sweep.dispatcher.give_up_if_hung(trial):
            clock.now += 1
            assert clock.now - began < 10 * 3600, "it was never given up"
        return (clock.now - began) // 60

    return wait


def test_a_silent_trial_is_given_up_by_its_own_pace_and_tried_again(tiny, minutes_to_hang, capsys):
    for next_within, minutes in [(None, 30), (0.04, 5), (1200, 20)]:
        sweep = Sweep(tiny, node())
        step = sweep.step(trial := sweep.start())
        sweep.dispatcher.heard(trial, next_within)
        sweep.dispatcher.heard(trial)
        assert minutes_to_hang(sweep, trial) == minutes
        assert f"no sign of life for {minutes} min. It will resume." in capsys.readouterr().out
        assert not sweep.dispatcher.give_up_if_hung(trial), "it is given up only once"
        assert sweep.step(sweep.start()) == step


def test_a_step_that_always_hangs_is_given_ever_longer_and_then_fails(tiny, minutes_to_hang):
    sweep, waits = Sweep(tiny, node()), []
    while not sweep.failures():
        sweep.dispatcher.heard(trial := sweep.start(), 1)
        waits.append(minutes_to_hang(sweep, trial))
    assert waits == [5, 10, 20, 40, 80, 160]
    assert sweep.failures() == ["it hung, with no sign of life for 2.7 h, 6 times in a row."]
    sweep.dispatcher.heard(other := sweep.start(), 1)
    assert minutes_to_hang(sweep, other) == 5


def test_a_card_on_which_trials_hang_is_set_aside(tiny, minutes_to_hang):
    sweep = Sweep(tiny, node(gpus=2))
    for _ in range(2):
        minutes_to_hang(sweep, sweep.start(FIRST))
    assert sweep.fleet.cards.aside == {FIRST}
