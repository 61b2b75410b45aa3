"""The path that CUDA graphs replay. On a CPU all of it runs but the capture and flash attention."""

import copy
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.agreement import TOLERANCE, gaps
from tests.helpers import PROJECT
from tests.models.test_fast_path import examples
from tests.sweeps import settled
from xhate_ray.models.attention import FixedAttention
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder
from xhate_ray.models.pack import FixedPack
from xhate_ray.process import memory
from xhate_ray.recipes.paper.finetuning import finetune
from xhate_ray.training import loop
from xhate_ray.training.checkpoint import Checkpoints
from xhate_ray.training.classification import Classification
from xhate_ray.training.hardware import Hardware, accelerate
from xhate_ray.training.inference import predict
from xhate_ray.training.replay import replays_for


@pytest.mark.parametrize("mlm", [False, True])
@pytest.mark.parametrize("path", ["standard", "graphs"])
def test_losses_and_probabilities_equal_the_plain_loops(path, mlm):
    assert max(gaps(Hardware(), path, "fp32", mlm).values()) < TOLERANCE["fp32"] / 10


def test_a_trial_on_a_cached_model_equals_one_on_a_new_model(tiny, tiny_models):
    step, data = settled(tiny, max_tokens=64).plan.candidates[1], examples()

    def trained(step):
        with accelerate(Hardware(), "fp32", lambda point: None) as accelerator:
            task, start = (
                Classification(data, data, step.batch_size, step.seed),
                tiny_models["bert"],
            )
            model, _ = finetune(accelerator, step, start, task, Checkpoints(), gpu_path="graphs")
            return model, predict(model, examples(60).tokens)

    _, alone = trained(step)
    memory.kept.clear()
    first, other = trained(replace(step, lr=1e-2, dropout=0.5, batch_size=8, seed=2))
    second, after = trained(step)
    memory.kept.clear()
    assert first is second
    assert not np.allclose(other, alone)
    np.testing.assert_array_equal(after, alone)


def test_the_flash_kernel_takes_our_arguments():
    ids = torch.zeros(128, dtype=torch.long, device="meta")
    pack = FixedPack(ids, ids, torch.zeros(9, dtype=torch.long, device="meta"), longest=256)
    parts = [torch.empty(128, 12, 64, dtype=torch.bfloat16, device="meta")] * 3
    assert FixedAttention(pack).flash(*parts, dropout_rate=0.1).shape == (128, 12, 64)


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="there is no GPU")
def test_every_gpu_path_equals_the_plain_loop(users_environment):
    words = [sys.executable, "-m", "benchmarks.gpu", "check"]
    ended = subprocess.run(
        words, cwd=PROJECT, env=users_environment, capture_output=True, text=True
    )
    if "This needs a GPU" in ended.stderr:
        pytest.skip("torch sees no GPU")
    assert ended.returncode == 0, ended.stdout + ended.stderr


@pytest.mark.parametrize("path", ["standard", "graphs"])
def test_each_group_of_parameters_keeps_its_own_learning_rate(path, tiny_models):
    model = Classifier(Encoder(load_encoder(tiny_models["bert"])), dropout=0.0)
    before = copy.deepcopy(model.state_dict())
    with accelerate(Hardware(), "fp32", print) as accelerator:
        replays = replays_for(model.encoder, path)
        state = loop.start(accelerator, model, 1e-5, replays, own_rates={"head": 1e-2})
        state.scale_rate(0.5)
        loop.update(accelerator, state, Classification(examples(), None, 8, 1), seed=1)
    # Adam's first update moves a weight by the learning rate.
    moved = {name: (x - before[name]).abs().max().item() for name, x in model.state_dict().items()}
    assert moved["head.1.weight"] == pytest.approx(5e-3, rel=0.05)
    assert moved["encoder.stock.encoder.layer.0.output.dense.weight"] == pytest.approx(
        5e-6, rel=0.05
    )
