"""Dev sets and folds that are taken from the training data."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import xhate_ray
from tests.helpers import a_finetune
from tests.sweeps import run_made_up, settled
from xhate_ray import XhateError
from xhate_ray.data.benchmark import LabelledTexts
from xhate_ray.data.repeats import bare
from xhate_ray.data.splits import train_and_dev
from xhate_ray.recipes.quick.steps import Probe
from xhate_ray.report.scores.results import Results
from xhate_ray.steps.inputs import Input

PARTS = Input("a.train", ""), Input("b.train", "")
STEP = a_finetune(train="a", train_data=PARTS[:1], split=3)
SPELLINGS = ["café {}", "CAFÉ {}", " café  {} ", "cafe\u0301 {}", "@ann Café, {}!"]
rows = st.lists(st.tuples(st.integers(0, 60), st.sampled_from(SPELLINGS)), min_size=1, max_size=200)


def texts_of(rows):
    return LabelledTexts(tuple(s.format(n) for n, s in rows), tuple(n % 2 for n, _ in rows))


def reader(**sets):
    return lambda *names: LabelledTexts.joined([sets[name.replace(".", "_")] for name in names])


def posts(abusive, harmless):
    labels = (1,) * abusive + (0,) * harmless
    return LabelledTexts(tuple(f"post {n}" for n in range(len(labels))), labels)


def experiment_on(tiny, data):
    lines = (f"{text},{label}\n" for text, label in zip(data.texts, data.labels, strict=True))
    Path("a.csv").write_text("text,label\n" + "".join(lines))
    own = [{"domain": "a", "language": "en", "train": "a.csv"}]
    return tiny.replace(data=own, train="a", languages="en", lr=3e-3, epochs=1)


@given(rows, rows, st.sampled_from([0, 2, 5]))
def test_near_repeats_stay_on_one_side(first, second, folds):
    step = replace(STEP, train_data=PARTS, dev_data=(Input("b.dev", ""),), folds=folds, fold=1)
    read = reader(a_train=texts_of(first), b_train=texts_of(second), b_dev=posts(1, 1))
    train, dev = (set(map(bare, part.texts)) for part in train_and_dev(step, read))
    assert not train & dev
    assert train | dev == set(map(bare, read("a.train", "b.train", "b.dev").texts))


@given(rows, rows, st.sampled_from(["probe", "balanced"]))
def test_no_source_of_a_join_teaches_another_ones_dev_texts(first, second, kind):
    step = replace(STEP, train_data=PARTS, source_texts=100)
    if kind == "probe":
        shared = {
            x: getattr(step, x) for x in ("model", "train", "train_data", "dev_data", "split")
        }
        step = Probe(layer=1, prompt="", max_texts=100, max_tokens=9, precision="fp32", **shared)
    train, dev = train_and_dev(step, reader(a_train=texts_of(first), b_train=texts_of(second)))
    assert set(map(bare, train.texts)).isdisjoint(map(bare, dev.texts))


def test_the_second_split_still_parts_near_duplicates_as_its_stored_predictions_need():
    data = LabelledTexts(
        tuple(f"post {n // 2}{'!' * (n % 2)}" for n in range(40)), (0, 0, 1, 1) * 10
    )
    dev = train_and_dev(replace(STEP, split=2), reader(a_train=data))[1]
    assert (
        " ".join(text.split()[1] for text in dev.texts)
        == "0 0! 5 8! 9 9! 11 11! 12 12! 14! 17 17! 18!"
    )


def test_the_first_split_is_as_it_was_and_ordinary_data_is_still_split_that_way():
    first = train_and_dev(replace(STEP, split=1), reader(a_train=posts(20, 20)))[1]
    assert first.texts == ("post 3", "post 14", "post 33", "post 38")
    read = reader(a_train=posts(100, 300))
    assert train_and_dev(STEP, read) == train_and_dev(replace(STEP, split=1), read)


@given(st.integers(15, 300), st.integers(15, 300))
def test_dev_grows_to_a_third_to_hold_ten_of_each_class(abusive, harmless):
    labels = train_and_dev(STEP, reader(a_train=posts(abusive, harmless)))[1].labels
    assert min(labels.count(0), labels.count(1)) >= min(10, abusive // 3, harmless // 3)
    assert len(labels) <= (abusive + harmless + 2) // 3


@pytest.mark.parametrize(
    ("counts", "folds", "message"),
    [
        ((10, 990), 0, "too few abusive texts .*: 10 without repeats.* at least 15, or a dev file"),
        ((200, 9), 0, "too few harmless texts"),
        ((20, 200), 5, "holds 4 and needs 5.* fewer --folds"),
    ],
)
def test_a_dev_set_that_cannot_choose_is_refused(counts, folds, message, tiny):
    for attempt in (xhate_ray.plan, settled):
        with pytest.raises(XhateError, match=message):
            attempt(experiment_on(tiny, posts(*counts)), folds=folds)


def test_a_folder_keeps_the_split_that_it_began_with(tiny, monkeypatch):
    experiment = experiment_on(tiny, posts(20, 40))
    with monkeypatch.context() as first_release:
        first_release.setattr("xhate_ray.planning.planner.NEWEST_SPLIT", 1)
        run_made_up(experiment)
    preparation, jobs = run_made_up(experiment, seeds=[1, 2])
    assert [(job.step.seed, job.step.split) for job in jobs] == [(2, 1)]
    results = Results(preparation.folder)
    for step in preparation.plan.candidates:
        assert (
            len(results.dev_set(step).labels) == len(results.folder.probabilities(step, "dev")) == 6
        )
    assert settled(experiment, out="new").plan.candidates[0].split == 3
