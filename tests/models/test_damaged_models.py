"""Damaged weights, checkpoints, configs and tokenizers are named, and block nothing for ever."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from tests.helpers import FORMAT_1, command
from tests.sweeps import order_for, run_once, settled
from xhate_ray import XhateError, pretrained
from xhate_ray.models.writing import save_tensors, save_tokenizer
from xhate_ray.training.checkpoint import Checkpoints, State
from xhate_ray.training.tryout import try_model
from xhate_ray.worker import execute

EXPORT = FORMAT_1 / "export"


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def empty(path):
    os.truncate(path, 0)


def other_content(path):
    if path.suffix == ".json":
        path.write_text("[" * 100_000)
    else:
        save_file({"other": torch.zeros(3)}, path)


def fill_with_nan(path):
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(size - 200)
        file.write(b"\xff" * 200)


KINDS_OF_DAMAGE = [cut_short, empty, other_content]
FILES = ["model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json"]


@pytest.mark.parametrize("damage", KINDS_OF_DAMAGE)
@pytest.mark.parametrize("name", FILES)
def test_a_pretrained_models_damaged_file_is_named(name, damage, tiny_models, tmp_path):
    folder = shutil.copytree(tiny_models["bert"], tmp_path / "base")
    damage(folder / name)

    def take():
        pretrained.inspect(str(folder), pretrained.fetch(str(folder)))
        try_model(folder, mlm=False)

    with pytest.raises(XhateError, match=str(folder / name)):
        take()


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden_size": 32},
        {"hidden_size": "16"},
        {"num_attention_heads": 3},
        {"model_type": "bort"},
    ],
    ids=str,
)
def test_a_config_that_does_not_fit_is_named(settings, tiny_models, tmp_path):
    path = shutil.copytree(tiny_models["bert"], tmp_path / "base") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    with pytest.raises(XhateError, match=str(path)):
        try_model(path.parent, mlm=False)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        *((name, damage) for name in FILES for damage in KINDS_OF_DAMAGE),
        ("model.safetensors", fill_with_nan),
        ("model.safetensors", Path.unlink),
        ("tokenizer.json", Path.unlink),
    ],
)
def test_an_exports_damaged_file_is_named(name, damage, tmp_path, capsys):
    folder = shutil.copytree(EXPORT, tmp_path / "model")
    if damage is fill_with_nan:
        weights = load_file(folder / name)
        save_file({key: value * torch.nan for key, value in weights.items()}, folder / name)
    else:
        damage(folder / name)
    Path("texts.txt").write_text("a calm reply\n")
    code, _, error = command(capsys, "predict", folder, "texts.txt")
    assert code == 2
    assert name in error.replace("\n", "")


@pytest.mark.parametrize("damage", [*KINDS_OF_DAMAGE, fill_with_nan])
def test_a_steps_damaged_weights_are_named_and_the_way_out_works(damage, brief, capsys):
    run = run_once(brief, out="out")[0]
    weights = run.folder.weights(run.plan.candidates[0])
    damage(weights)
    code, _, error = command(capsys, "export", "out", "model", "--force")
    assert code == 2
    assert f"{weights} is damaged" in error
    assert not Path("model").exists()
    weights.rename("aside")
    run_once(brief, out="out")
    assert command(capsys, "export", "out", "model", "--force")[0] == 0


class Stopped(Exception):
    pass


def test_a_damaged_checkpoint_costs_time_but_changes_no_result(tiny, caplog):
    experiment = tiny.replace(lr=3e-3, eval_every=2)
    whole, (job,) = run_once(experiment, out="whole")
    cut = settled(experiment, out="cut", checkpoint_minutes=1e-9)

    def stop(point):
        if point["update"] > 2:
            raise Stopped

    with suppress(Stopped):
        execute(order_for(cut, job), stop)
    cut_short(checkpoint := cut.folder.staging(job.step).checkpoint)
    execute(order_for(cut, job), lambda point: None)
    assert f"{checkpoint} is damaged" in caplog.text
    assert cut.folder.weights(job.step).read_bytes() == whole.folder.weights(job.step).read_bytes()


def small_state(updates):
    torch.manual_seed(0)
    model = torch.nn.Linear(3, 2)
    state = State(model, torch.optim.Adam(model.parameters()), 1e-3, torch.zeros(()))
    for _ in range(updates):
        model(torch.ones(3)).sum().backward()
        state.optimizer.step()
        state.progress.updates += 1
    return state


@given(place=st.floats(0, 1, exclude_max=True), flip=st.integers(1, 255))
def test_a_checkpoint_with_a_wrong_byte_is_restored_whole_or_not_at_all(
    place, flip, tmp_path_factory
):
    path = tmp_path_factory.mktemp("work") / "checkpoint.safetensors"
    Checkpoints(path).save(small_state(2))
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] ^= flip
    path.write_bytes(content)
    Checkpoints(path).restore(state := small_state(0))
    assert state.progress.updates in (0, 2)
    expected = small_state(state.progress.updates)
    torch.testing.assert_close(
        state.model.state_dict(), expected.model.state_dict(), rtol=0, atol=0
    )


def test_a_state_that_is_no_number_does_not_replace_the_last_checkpoint(tmp_path):
    checkpoints, faulty = Checkpoints(tmp_path / "checkpoint.safetensors"), small_state(2)
    checkpoints.save(small_state(1))
    faulty.loss_sum += torch.nan
    checkpoints.save(faulty)
    checkpoints.restore(state := small_state(0))
    assert state.progress.updates == 1


def test_a_write_that_fails_is_an_os_error_that_names_its_path(tiny_models, tmp_path):
    with pytest.raises(FileNotFoundError, match="gone/weights"):
        save_tensors({"one": torch.ones(1)}, tmp_path / "gone" / "weights")
    (tmp_path / "tokenizer.json").symlink_to("/dev/full")
    with pytest.raises(OSError, match=f"No space left on device: '{tmp_path}"):
        save_tokenizer(tiny_models["bert"], tmp_path)
