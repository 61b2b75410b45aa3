"""The ingredients that change training, and gradient accumulation, which does not."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from torch.nn import functional as F

from tests.models.test_fast_path import both_paths, examples, pairs, token_lists
from tests.sweeps import run_here, settled
from tests.tiny import KINDS, save_tiny_model, without_dropout
from tests.training.test_loop import Scripted
from xhate_ray import XhateError
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder, load_masked_lm, load_tokenizer
from xhate_ray.models.masked_lm import MaskedLm
from xhate_ray.models.pack import Batch, Pack
from xhate_ray.process import memory
from xhate_ray.recipes.paper.finetuning import finetune, load_finetuned
from xhate_ray.recipes.paper.options import TrainingOptions
from xhate_ray.training import loop
from xhate_ray.training.batches import training_batch
from xhate_ray.training.checkpoint import Checkpoints
from xhate_ray.training.classification import Classification, Examples
from xhate_ray.training.hardware import Hardware, accelerate
from xhate_ray.training.mlm import MaskedModelling, Masking
from xhate_ray.training.replay import replays_for


@pytest.mark.parametrize(("parts", "path"), [(1, "standard"), (3, "standard"), (1, "graphs")])
def test_every_ingredient_at_once_equals_the_plain_loop(parts, path, tiny_models):
    fast, plain = both_paths(tiny_models["xlm-roberta"])
    fast.encoder.double(), plain.stock.double()  # Adam would turn rounding into steps.
    plain.linear.register_forward_pre_hook(lambda _, x: x[0].float())
    fast.encoder.freeze(layers=1)
    plain.stock.embeddings.requires_grad_(False), plain.stock.encoder.layer[0].requires_grad_(False)
    data = Examples(examples().tokens, (np.arange(40) < 10).astype(int))
    task = Classification(data, data, batch_size=8, seed=1, balanced=True)
    schedule = loop.Schedule(1, eval_every=6, max_updates=6, warmup_updates=2, decay=True)
    with accelerate(Hardware(accumulation_steps=parts), "fp32", lambda _: None) as accelerator:
        state = loop.start(accelerator, fast, 1e-3, replays_for(fast.encoder, path))
        outcome = loop.train(accelerator, state, task, schedule, Checkpoints())

    losses, optimizer = [], torch.optim.Adam(plain.parameters())
    for update, share in enumerate([0.5, 1, 1, 0.75, 0.5, 0.25]):
        batch = training_batch(40, 8, 1, update)
        logits, labels = plain([data.tokens[i] for i in batch]), torch.as_tensor(data.labels[batch])
        losses.append(
            F.cross_entropy(logits, labels, torch.tensor([2 / 3, 2]), reduction="sum") / 8
        )
        losses[-1].backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        optimizer.param_groups[0]["lr"] = 1e-3 * share
        optimizer.step()
        optimizer.zero_grad()

    assert outcome.best["train/loss"] == pytest.approx(sum(losses).item() / 6, rel=1e-4)
    for mine, stock in pairs(fast, plain):
        torch.testing.assert_close(mine, stock, atol=1e-5, rtol=0)


def test_accumulation_leaves_an_mlm_update_as_it_is(tiny_models):
    def trained(parts):
        folder, tokens = tiny_models["bert"], examples().tokens
        model = without_dropout(MaskedLm(load_masked_lm(folder)))
        task = MaskedModelling(tokens, [], Masking.of(load_tokenizer(folder)), 8, 1)
        with accelerate(Hardware(accumulation_steps=parts), "fp32", print) as accelerator:
            state = loop.start(accelerator, model, 1e-3)
            loop.update(accelerator, state, task, seed=1)
            moments = [adam["exp_avg"].flatten() for adam in state.optimizer.state.values()]
            return state.loss_sum, torch.cat(moments)

    torch.testing.assert_close(trained(5), trained(1))


@given(token_lists, st.integers(1, 12), st.integers(1, 5))
def test_a_batchs_parts_hold_whole_texts_and_each_target_once(texts, count, every):
    pack = Pack.of([np.array(text) for text in texts])
    wanted = np.arange(0, len(pack.ids), every)
    parts, shares = zip(*Batch(pack, wanted, wanted).split(count), strict=True)
    assert len(parts) <= count
    assert shares == pytest.approx([len(part.targets) / len(wanted) for part in parts])
    assert [*np.concatenate([part.targets for part in parts])] == [*wanted]
    for part in parts:
        assert [*part.pack.ids[part.wanted]] == [*pack.ids[part.targets]]
        assert [*part.pack.positions[part.wanted]] == [*pack.positions[part.targets]]


def test_a_resumed_run_goes_on_with_its_schedule(tmp_path):
    def last_weight(*ends):
        for end in ends:
            torch.manual_seed(0)
            model, task = torch.nn.Linear(1, 1, bias=False), Scripted([0] * (end // 2))
            schedule = loop.Schedule(1, 2, 8, warmup_updates=3, decay=True)
            saved = Checkpoints(tmp_path / str(ends), every_seconds=0)
            with (
                accelerate(Hardware(), "fp32", lambda _: None) as accelerator,
                suppress(IndexError),
            ):
                loop.train(accelerator, loop.start(accelerator, model, 0.1), task, schedule, saved)
        return model.weight.item()

    assert last_weight(4, 8) == last_weight(8) != last_weight(4)


@pytest.mark.parametrize("kind", [*KINDS, "modernbert", "deberta-v2"])
def test_frozen_weights_stay_and_are_not_stored(kind, brief, tmp_path):
    base, settings = save_tiny_model(kind, tmp_path / "base"), {"accumulation_steps": 2}
    preparation, (job,) = run_here(brief, models=base, freeze_layers=1, **settings)
    file = preparation.folder.weights(job.step)
    trained = load_finetuned(job.step, base, file).encoder.stock.state_dict()
    before = load_encoder(base).state_dict()
    moved = [name for name in before if not before[name].equal(trained[name])]
    assert any(".1." in name for name in moved)
    assert not re.search(r"embeddings\.|layers?\.0\.", " ".join([*moved, *load_file(file)]))


def test_a_cached_model_serves_no_other_training_options(tiny, tiny_models):
    step, data = settled(tiny, max_tokens=64, max_evaluations=1).plan.candidates[0], examples()
    task, models = Classification(data, data, 16, 1), []
    for options in (TrainingOptions(freeze_embeddings=True), TrainingOptions()):
        with accelerate(Hardware(), "fp32", lambda _: None) as accelerator:
            arguments = replace(step, options=options), tiny_models["bert"], task, Checkpoints()
            models.append(finetune(accelerator, *arguments, gpu_path="graphs")[0])
    memory.kept.clear()
    assert models[0] is not models[1]


def test_more_frozen_layers_than_there_are_is_refused(tiny, tiny_models):
    with pytest.raises(XhateError, match="has 2 layers, so --freeze-layers 3 is too many"):
        settled(tiny, freeze_layers=3)
    with pytest.raises(XhateError, match="the model has 2 to freeze"):
        Encoder(load_encoder(tiny_models["bert"])).freeze(3)
