"""Slow work is told from a hang: a step's heartbeat, and the silence that the driver counts."""

import os
import pydoc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import Clock
from tests.sweeps import order_for, settled
from xhate_ray import pretrained
from xhate_ray.files import flush
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder
from xhate_ray.process import heartbeat
from xhate_ray.process.heartbeat import START_SECONDS, Heartbeat
from xhate_ray.schedule.silence import SECONDS_BETWEEN_SIGNS, Silence
from xhate_ray.training import inference
from xhate_ray.worker import execute

MINUTE, HOUR = 60, 3600


class Watched:
    """A step's heartbeat, heard by a driver, on a clock of the test's own."""

    def __init__(self):
        self.clock, self.hung = Clock(), False
        self.silence = Silence(0, self.clock)
        self.heartbeat = Heartbeat(self.silence.end, SECONDS_BETWEEN_SIGNS, self.clock)

    def spend(self, seconds):
        end = self.clock.now + seconds
        while self.clock.now < end:
            self.clock.now = min(end, self.clock.now + 5)
            self.silence.tick()
            self.hung |= self.silence.is_hang

    def work(self, *pieces):
        for seconds in pieces:
            self.spend(seconds)
            self.heartbeat.beat()

    def seconds_to_hang(self):
        assert not self.hung
        began = self.clock.now
        while not self.hung:
            self.spend(5)
        return self.clock.now - began


@given(st.floats(0.001, 25 * MINUTE), st.lists(st.floats(0.1, 9), max_size=8))
def test_work_at_any_pace_is_no_hang_and_a_stop_always_is(pace, factors):
    step = Watched()
    step.work(25 * MINUTE, pace, *(pace * factor for factor in factors))
    longest = pace * max([1, *factors])
    assert step.seconds_to_hang() == pytest.approx(max(5 * MINUTE, 10 * longest), abs=15)


def test_a_step_that_never_begins_is_a_hang():
    assert Watched().seconds_to_hang() == pytest.approx(START_SECONDS, abs=5)


def test_a_long_save_is_no_silence_and_no_part_of_the_pace():
    step = Watched()
    step.work(1, 1)
    with heartbeat.listening(step.heartbeat), heartbeat.transfer(4 * 10**9):
        step.spend(HOUR)
    step.work(1)
    assert step.seconds_to_hang() == pytest.approx(5 * MINUTE, abs=5)


def test_a_save_that_never_ends_is_a_hang():
    step = Watched()
    step.work(1, 1)
    with heartbeat.listening(step.heartbeat), heartbeat.transfer(10**9):
        assert step.seconds_to_hang() == pytest.approx(1010, abs=5)


def test_time_in_which_the_driver_stood_still_is_no_silence():
    step = Watched()
    step.work(1, 1)
    with step.heartbeat.pause(0):
        step.clock.now += 10 * HOUR
    step.work(1)
    assert step.seconds_to_hang() == pytest.approx(5 * MINUTE, abs=15)


def test_quick_work_gives_few_signs():
    clock, signs = Clock(), []
    pulse = Heartbeat(signs.append, 10, clock)
    for clock.now in np.arange(0, 60, 0.004):
        pulse.beat()
    assert len(signs) == 6


# The real work, with its slow calls made slow on that clock.


@pytest.fixture
def step():
    watched = Watched()
    with heartbeat.listening(watched.heartbeat):
        yield watched


def slowed(step, seconds, function):
    def slow(*arguments, **keywords):
        step.spend(seconds)
        return function(*arguments, **keywords)

    return slow


def test_an_evaluation_of_hours_is_no_silence(step, tiny_models):
    model = Classifier(Encoder(load_encoder(tiny_models["bert"])), 0)
    model.register_forward_pre_hook(lambda *_: step.spend(4 * MINUTE))
    step.work(1, 1)
    inference.predict(model, [np.full(256, 7)] * 8 * 30)
    assert (step.clock.now > 2 * HOUR, step.hung) == (True, False)


def test_a_download_of_hours_is_no_silence(step, tiny_models, monkeypatch):
    download = slowed(step, 3 * HOUR, lambda *_, **__: tiny_models["bert"])
    monkeypatch.setattr("huggingface_hub.model_info", lambda *_, **__: SimpleNamespace(siblings=[]))
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert (pretrained.fetch("owner/model"), step.hung) == (tiny_models["bert"], False)


@pytest.mark.parametrize(
    ("call", "seconds"),
    [
        ("xhate_ray.training.classification.Classification.loss", 20 * MINUTE),
        ("xhate_ray.training.mlm.MaskedModelling.loss", 20 * MINUTE),
        ("xhate_ray.models.writing.save_file", 10 * MINUTE),
        ("transformers.PreTrainedModel.save_pretrained", 10 * MINUTE),
        ("transformers.AutoModel.from_pretrained", 10 * MINUTE),
        ("xhate_ray.data.cue_matching.CueMatcher.cues_in_folded", MINUTE),
    ],
)
def test_a_slow_machine_and_a_slow_disk_stop_no_step(call, seconds, tiny, step, monkeypatch):
    monkeypatch.setattr(heartbeat, "_SMALL_BYTES", 0)
    monkeypatch.setattr(heartbeat, "_SLOWEST_BYTES_A_SECOND", 20)
    small = {"lr": 3e-3, "max_evaluations": 1, "mlm_epochs": 1, "test": "forum", "languages": "tr"}
    preparation = settled(tiny, mlm="filt", **small)
    monkeypatch.setattr(call, slowed(step, seconds, pydoc.locate(call)))
    while preparation.backlog.queue.peek():
        job = preparation.backlog.queue.take()
        step.heartbeat.forget_pace()
        execute(order_for(preparation, job), lambda point: None)
        preparation.backlog.finish(job)
    assert (step.clock.now >= seconds, step.hung) == (True, False)


def test_a_slow_flush_is_no_silence(step, monkeypatch):
    with open("large", "wb") as file:
        file.truncate(10**9)
    monkeypatch.setattr("os.fsync", slowed(step, 15 * MINUTE, os.fsync))
    step.work(1, 1)
    flush(Path("large"))
    assert (step.clock.now > 15 * MINUTE, step.hung) == (True, False)
