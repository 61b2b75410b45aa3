"""The filter recipe: its plan, its loss, and what it learns."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import command, sample_set, save_table
from tests.sweeps import run_here, run_once, settled
from xhate_ray import Experiment, XhateError
from xhate_ray.data.splits import train_and_dev
from xhate_ray.models.loading import load_encoder, load_tensors
from xhate_ray.reading.pooling import text_logit
from xhate_ray.reading.reader import Reader
from xhate_ray.recipes.filter.model import text_logits
from xhate_ray.schedule.preparation import Preparation
from xhate_ray.steps.set_names import DEV


@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 5), st.floats(-9, 9)), min_size=1, max_size=6),
        min_size=1,
        max_size=5,
    )
)
def test_training_scores_a_text_as_its_export_does(texts):
    reader = Reader(length_discount=0.3)
    roles, logits = zip(*(zip(*spans, strict=True) for spans in texts), strict=True)
    found = text_logits(reader, roles, torch.tensor(np.concatenate(logits))[:, None])[:, 0]
    expected = [
        text_logit(reader, *text) for text in zip(roles, map(np.array, logits), strict=True)
    ]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_it_learns_and_stores_only_the_layers_that_are_not_frozen(filtering, tiny_models):
    preparation, _ = run_once(filtering, test="forum", languages="en", freeze_layers="half")
    (step,), folder = preparation.plan.candidates, preparation.folder
    stored = load_tensors(folder.weights(step))
    assert {name.split(".")[4] for name in stored if name.startswith("encoder.")} == {"1"}
    name = "encoder.layer.1.output.dense.weight"
    before = load_encoder(tiny_models["xlm-roberta"]).get_parameter(name)
    assert not torch.equal(stored[f"encoder.stock.{name}"], before)
    first, *_, last = (point["train/loss"] for point in folder.record(step).training.curve)
    assert last < first - 0.05


def test_interpolation_keeps_a_share_of_the_change_and_is_what_dev_scores(filtering, tiny_models):
    small = filtering.replace(epochs=2, test="forum", languages="en")
    name = "encoder.layer.1.output.dense.weight"
    before = load_encoder(tiny_models["xlm-roberta"]).get_parameter(name).detach()
    changes, on_dev = [], []
    for share in (1, 0.25):
        preparation, _ = run_here(small, out=f"out{share}", interpolation=share)
        (step,), folder = preparation.plan.candidates, preparation.folder
        changes.append(load_tensors(folder.weights(step))[f"encoder.stock.{name}"] - before)
        on_dev.append(folder.probabilities(step, DEV))
    torch.testing.assert_close(changes[1], changes[0] / 4)
    assert not np.allclose(*on_dev)


def test_accumulation_and_a_later_test_set_change_no_probability(filtering):
    small = filtering.replace(epochs=1, test="forum")
    whole, _ = run_here(small, out="whole", languages=["en", "de"])
    run_here(small, out="parts", languages="en", accumulation_steps=3)
    parts, jobs = run_here(small, out="parts", languages=["en", "de"])
    assert [job.action for job in jobs] == ["predict"]
    (step,) = whole.plan.candidates
    for name in (DEV, "forum.de.test"):
        found = (one.folder.probabilities(step, name) for one in (whole, parts))
        np.testing.assert_allclose(*found, atol=1e-3)


def test_a_source_gives_texts_by_its_weight(filtering):
    texts = sample_set("forum.train")
    data = [
        {
            "domain": "mine",
            "language": "en",
            "train": save_table("a.csv", texts.texts, texts.labels),
        }
    ]
    joined = filtering.replace(data=data, train="reviews+mine", max_source_texts=100)
    preparation = settled(joined, source_weights={"Mine": 0.2})
    (step,) = preparation.plan.candidates
    assert train_and_dev(step, preparation.folder.texts)[0].sources.count("mine") == 20
    assert preparation.plan.groups[0].recipe == "filter+source_weights=mine=0.2"
    with pytest.raises(XhateError, match=r"source_weights.*mein.*mine"):
        Preparation(joined.replace(source_weights="mein=2", out="other"))
    with pytest.raises(XhateError, match="SOURCE=WEIGHT"):
        joined.replace(source_weights="mine=0")


def test_a_small_set_is_read_more_than_once_unless_the_epochs_are_set(filtering):
    (step,) = settled(filtering, batch_size=32).plan.candidates
    by_size = replace(step, epochs=0).epochs_of
    assert [step.epochs_of(64), by_size(64), by_size(1600), by_size(20_000)] == [15, 5, 2, 1]


def test_a_filter_with_no_layer_to_train_is_refused(filtering):
    with pytest.raises(XhateError, match=r"leaves none of the 2 layers.*--recipe quick"):
        settled(filtering, freeze_layers=2)


def test_init_without_files_writes_the_preset(capsys):
    assert command(capsys, "init")[0] == 0
    written, preset = Experiment.load(Path("experiment.toml")), Experiment.load("filter")
    assert written.replace(name="filter") == preset.replace(name="filter")
    (group,) = Preparation(written).plan.groups
    assert (group.recipe, group.train.name) == ("filter", "extended")
