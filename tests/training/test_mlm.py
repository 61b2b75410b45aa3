import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from tests.sweeps import run_here, settled
from tests.tiny import KINDS, save_tiny_model, tiny_tokenizer, without_dropout
from xhate_ray.models.loading import load_masked_lm
from xhate_ray.models.masked_lm import MaskedLm
from xhate_ray.models.pack import Pack
from xhate_ray.training import loop
from xhate_ray.training.hardware import Hardware, accelerate
from xhate_ray.training.mlm import MaskedModelling, Masking

MASKING = Masking.of(tiny_tokenizer())


def sentences(count, longest=30):
    rng = np.random.default_rng(0)
    words = (rng.integers(5, 2500, rng.integers(1, longest)) for _ in range(count))
    return [np.array([0, *some, 2]) for some in words]


def test_15_percent_are_chosen_and_of_those_80_hidden_10_swapped_10_kept():
    pack = Pack.of(sentences(4000, longest=100))
    masked = MASKING(pack, np.random.default_rng(1))
    shown = masked.pack.ids[masked.wanted]
    assert len(shown) / (len(pack.ids) - 8000) == pytest.approx(0.15, abs=0.003)
    hidden, kept = np.mean(shown == MASKING.mask_id), np.mean(shown == masked.targets)
    assert (hidden, 1 - hidden - kept, kept) == pytest.approx((0.8, 0.1, 0.1), abs=0.007)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=200), st.integers(0, 99))
def test_special_tokens_are_never_masked_nor_swapped_in(ids, seed):
    pack = Pack.of([np.array(ids)])
    masked = MASKING(pack, np.random.default_rng(seed))
    assert (masked.targets > 4).all()
    assert (masked.pack.ids[masked.wanted] >= MASKING.mask_id).all()
    assert set(np.flatnonzero(masked.pack.ids != pack.ids)) <= set(masked.wanted)
    assert len(masked.wanted) or max(ids) <= 4


def test_masks_are_fresh_each_epoch():
    task = MaskedModelling(sentences(1, longest=200), [], MASKING, batch_size=1, seed=1)
    assert len({tuple(task.batch(epoch).wanted) for epoch in range(5)}) == 5


@pytest.mark.parametrize("kind", KINDS)
def test_loss_and_gradients_equal_the_stock_models(kind, tiny_models):
    stock = without_dropout(transformers.AutoModelForMaskedLM.from_pretrained(tiny_models[kind]))
    ours = without_dropout(MaskedLm(load_masked_lm(tiny_models[kind])))
    task = MaskedModelling(sentences(16), [], MASKING, batch_size=16, seed=1)
    with accelerate(Hardware(), "fp32", print) as accelerator:
        loss = task.loss(loop.start(accelerator, ours, lr=1e-3).model.train(), task.batch(0))
        loss.backward()

    batch = task.batch(0)
    ids, real = map(torch.as_tensor, batch.pack.padded(1))
    labels = torch.full_like(ids, -100)
    labels.view(-1)[np.flatnonzero(real)[batch.wanted]] = torch.as_tensor(batch.targets)
    expected = stock.train()(input_ids=ids, attention_mask=real.long(), labels=labels).loss
    expected.backward()
    torch.testing.assert_close(loss, expected)
    for mine, theirs in zip(ours.stock.parameters(), stock.parameters(), strict=True):
        torch.testing.assert_close(mine.grad, theirs.grad, atol=1e-5, rtol=1e-3)


def test_a_child_starts_from_its_parents_weights_and_the_parent_is_an_ordinary_folder(tiny):
    settings = {"mlm_lr": 1e-2, "mlm_epochs": 20, "lr": 1e-9, "max_evaluations": 1}
    preparation, _ = run_here(tiny, mlm=["filt"], **settings)
    folder, (child,) = preparation.folder, preparation.plan.candidates
    adapted = transformers.AutoModelForMaskedLM.from_pretrained(folder.adapted_model(child.parent))
    base = transformers.AutoModelForMaskedLM.from_pretrained(tiny.models[0])
    name = "encoder.layer.0.output.dense.weight"
    finetuned = load_file(folder.weights(child))[f"encoder.stock.{name}"]
    torch.testing.assert_close(finetuned, adapted.base_model.get_parameter(name))
    assert (finetuned - base.base_model.get_parameter(name)).abs().max() > 0.01
    assert transformers.AutoTokenizer.from_pretrained(folder.adapted_model(child.parent)).mask_token
    curve = folder.record(child.parent).training.curve
    assert curve[0]["update"] == 0
    assert curve[-1]["held_out/loss"] < curve[0]["held_out/loss"]


def test_only_a_checkpoint_without_an_mlm_head_gets_a_warning(tiny, tmp_path, capsys):
    settled(tiny, mlm="rand", out="with")
    assert "Warning" not in capsys.readouterr().out
    headless = save_tiny_model("bert", tmp_path / "headless", mlm_head=False)
    settled(tiny, mlm="rand", models=headless, out="without")
    assert "headless has no pretrained MLM head" in capsys.readouterr().out
