"""The fast path against the plain one: stock modules, padding, the whole vocabulary, plain Adam."""

import copy

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from tests.tiny import KINDS, PACKED_KINDS, without_dropout
from xhate_ray.models import attention
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.dropout import dropout
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.loading import load_encoder
from xhate_ray.models.pack import Pack
from xhate_ray.models.vocabulary import OnlyRows
from xhate_ray.training import loop
from xhate_ray.training.batches import evaluation_batches, training_batch
from xhate_ray.training.classification import Classification, Examples
from xhate_ray.training.hardware import Hardware, accelerate
from xhate_ray.training.inference import predict

PAD = 1
token_lists = st.lists(
    st.lists(st.integers(0, 99), min_size=1, max_size=40), min_size=1, max_size=8
)


class Plain(torch.nn.Module):
    def __init__(self, folder, head):
        super().__init__()
        self.stock = without_dropout(transformers.AutoModel.from_pretrained(folder))
        self.linear = copy.deepcopy(head[1])

    def forward(self, texts):
        rows = [torch.as_tensor(text, dtype=torch.long) for text in texts]
        ids = torch.nn.utils.rnn.pad_sequence(rows, True, PAD)
        mask = torch.nn.utils.rnn.pad_sequence([torch.ones_like(row) for row in rows], True)
        return self.linear(self.stock(input_ids=ids, attention_mask=mask).last_hidden_state[:, 0])


def both_paths(folder):
    fast = without_dropout(Classifier(Encoder(load_encoder(folder)), 0.0))
    return fast, Plain(folder, fast.head)


def pairs(fast, plain):
    theirs = dict(plain.stock.named_parameters())
    yield from ((ours, theirs[name]) for name, ours in fast.encoder.stock.named_parameters())
    yield from zip(fast.head.parameters(), plain.linear.parameters(), strict=True)


def examples(count=40):
    rng = np.random.default_rng(0)
    tokens = [rng.integers(2, 200, rng.integers(2, 50), dtype=np.int32) for _ in range(count)]
    return Examples(tokens, rng.integers(2, size=count))


@pytest.mark.parametrize("kind", KINDS)
def test_outputs_and_gradients_equal_the_padded_models(kind, tiny_models):
    fast, plain = both_paths(tiny_models[kind])
    assert fast.encoder.packs == (kind in PACKED_KINDS)

    @given(token_lists)  # Id 1 is a "<pad>" that a text spells out.
    def check(texts):
        fast.zero_grad()
        plain.zero_grad()
        ours, theirs = fast.train()(Pack.of([np.array(t) for t in texts])), plain.train()(texts)
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
        ours.square().sum().backward()
        theirs.square().sum().backward()
        for mine, stock in pairs(fast, plain):
            torch.testing.assert_close(mine.grad, stock.grad, atol=1e-4, rtol=1e-3)

    check()


@pytest.mark.parametrize("kind", KINDS)
def test_weights_after_several_updates_equal_the_plain_loops(kind, tiny_models):
    fast, plain = both_paths(tiny_models[kind])
    fast.double(), plain.double()  # Adam turns float32's rounding of a zero gradient into steps.
    fast.head.float(), plain.linear.register_forward_pre_hook(lambda _, x: x[0].float())
    plain.linear.float()
    data, before = examples(), plain.stock.get_input_embeddings().weight.clone()
    task = Classification(data, data, batch_size=8, seed=1)
    with (
        accelerate(Hardware(), "fp32", print) as accelerator,
        OnlyRows(fast.encoder.stock, task.token_ids()),
    ):
        assert len(fast.encoder.stock.get_input_embeddings().weight) < 200
        state = loop.start(accelerator, fast, lr=1e-3)
        for _ in range(7):
            loop.update(accelerator, state, task, seed=1)

    optimizer = torch.optim.Adam(plain.parameters(), lr=1e-3, eps=1e-8)
    for update in range(7):
        batch = training_batch(40, 8, 1, update)
        logits = plain.train()([data.tokens[text] for text in batch])
        F.cross_entropy(logits, torch.as_tensor(data.labels[batch])).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    assert (plain.stock.get_input_embeddings().weight - before).abs().max() > 1e-3
    for mine, stock in pairs(fast, plain):
        torch.testing.assert_close(mine, stock, atol=1e-5, rtol=0)


def test_bf16_stays_close_to_float32(tiny_models):
    fast, _ = both_paths(tiny_models["xlm-roberta"])
    exact = predict(fast, examples().tokens)
    with accelerate(Hardware(), "bf16", print) as accelerator:
        rounded = predict(accelerator.prepare(fast), examples().tokens)
    assert 0 < np.abs(rounded - exact).max() < 0.03


def test_batch_neighbours_never_change_a_texts_probability(tiny_models):
    fast, _ = both_paths(tiny_models["bert"])
    tokens = examples(200).tokens
    alone = [predict(fast, [text])[0] for text in tokens[:20]]
    np.testing.assert_allclose(predict(fast, tokens)[:20], alone, atol=1e-5)


def test_attention_with_dropout_is_the_same_attention():
    pack = Pack.of(examples(9).tokens)
    attend, qkv = (
        attention.PackedAttention(pack, torch.device("cpu")),
        torch.randn(len(pack.ids), 48),
    )
    fused = attend(qkv, 2, 0.0)
    torch.testing.assert_close(attend(qkv, 2, 1e-9), fused)  # A rate that drops nothing.
    torch.manual_seed(0)
    draws = torch.stack([attend(qkv, 2, 0.3) for _ in range(400)])
    assert (draws[0] - fused).abs().mean() > 0.05 > 2 * (draws.mean(0) - fused).abs().mean()


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_at_its_rate_keeps_the_mean_and_follows_the_seed(rate):
    torch.manual_seed(1)
    first, second = (dropout(torch.ones(301, 999), rate) for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(rate, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert not first.equal(second)
    torch.manual_seed(1)
    assert dropout(torch.ones(301, 999), rate).equal(first)


@given(st.integers(1, 70), st.integers(1, 20), st.integers(0, 3))
def test_an_epoch_holds_every_text_once(texts, batch_size, epoch):
    updates = -(-texts // batch_size)
    batches = [training_batch(texts, batch_size, 1, epoch * updates + i) for i in range(updates)]
    assert sorted(np.concatenate(batches)) == list(range(texts))


@given(st.lists(st.integers(1, 3000), max_size=30))
def test_evaluation_reads_every_text_once(lengths):
    batches = evaluation_batches([np.zeros(length) for length in lengths], on_gpu=False)
    assert sorted(text for batch in batches for text in batch) == list(range(len(lengths)))
