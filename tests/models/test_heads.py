import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from torch.nn import functional as F
from transformers import AutoModel

from tests.helpers import save_table
from tests.models.test_fast_path import examples
from tests.sweeps import run_here
from tests.tiny import save_tiny_model
from xhate_ray.models.classifier import Classifier
from xhate_ray.models.encoder import Encoder
from xhate_ray.models.heads.cnn import KEPT, convolve, k_max
from xhate_ray.models.heads.onlstm import OnLstm, master_gates
from xhate_ray.models.loading import load_encoder
from xhate_ray.models.pack import Pack
from xhate_ray.training.inference import predict

lengths = st.lists(st.integers(1, 9), min_size=1, max_size=5)


def texts_of(lengths, width=6):
    torch.manual_seed(sum(lengths))
    states = torch.randn(sum(lengths), width, dtype=torch.double, requires_grad=True)
    return states, Pack(np.zeros(sum(lengths), int), np.array(lengths))


@given(lengths)
def test_one_level_equals_torchs_lstm(lengths):
    states, pack = texts_of(lengths)
    ours, theirs = OnLstm(6, 8, levels=1).double(), torch.nn.LSTM(6, 8).double()
    theirs.load_state_dict(
        {
            "weight_ih_l0": ours.from_input.weight[:32],
            "weight_hh_l0": ours.from_hidden.weight[:32],
            "bias_ih_l0": ours.from_input.bias[:32],
            "bias_hh_l0": torch.zeros(32),
        }
    )
    expected = [theirs(text)[0][-1] for text in states.split(lengths)]
    torch.testing.assert_close(ours(states, pack), torch.stack(expected))


def by_the_equations(lstm, text):
    units, levels = lstm.units, lstm.levels
    h = c = torch.zeros(units, dtype=torch.double)
    for x in text:
        z = lstm.from_input.weight @ x + lstm.from_hidden.weight @ h + lstm.from_input.bias
        i, f, g, o = (z[n * units : (n + 1) * units] for n in range(4))
        p_forget, p_input = z[4 * units :][:levels].softmax(0), z[4 * units :][levels:].softmax(0)
        cells = []
        for unit in range(units):
            level = unit // (units // levels)
            master_f, master_i = p_forget[: level + 1].sum(), p_input[level:].sum()
            w = master_f * master_i
            forget, write = (
                f[unit].sigmoid() * w + (master_f - w),
                i[unit].sigmoid() * w + (master_i - w),
            )
            cells.append(forget * c[unit] + write * g[unit].tanh())
        c = torch.stack(cells)
        h = o.sigmoid() * c.tanh()
    return h


@given(lengths, st.sampled_from([2, 4, 8]))
def test_several_levels_equal_the_equations_and_so_do_their_gradients(lengths, levels):
    states, pack = texts_of(lengths)
    lstm = OnLstm(6, 8, levels).double()
    ours = lstm(states, pack)
    theirs = torch.stack([by_the_equations(lstm, text) for text in states.split(lengths)])
    torch.testing.assert_close(ours, theirs)
    inputs, weights = [states, *lstm.parameters()], torch.randn_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, weights) for y in (ours, theirs)))


@given(st.integers(1, 32))
def test_the_master_forget_gate_rises_to_1_and_the_master_input_gate_falls_from_1(levels):
    torch.manual_seed(levels)
    forget, write = master_gates(*(5 * torch.randn(2, 4, levels)))
    assert (forget.diff() >= 0).all()
    assert (write.diff() <= 0).all()
    torch.testing.assert_close(torch.cat([forget[:, -1], write[:, 0]]), torch.ones(8))


def test_k_max_keeps_the_order():
    assert k_max(torch.tensor([[1, 7, 2, 9, 5, 3]]), 3).tolist() == [[7, 9, 5]]


@given(lengths, st.sampled_from([3, 5]))
def test_the_cnn_equals_a_convolution_of_each_text_even_one_shorter_than_a_filter(lengths, span):
    states, pack = texts_of(lengths)
    filters = torch.nn.Conv1d(6, 4, span).double()
    for text, ours in zip(states.split(lengths), convolve(filters, states, pack), strict=True):
        responses = filters(F.pad(text.T, (0, max(0, span - len(text))))).T  # (windows, filters)
        top = k_max(responses[None], min(KEPT, len(responses)))[0].relu()
        expected = F.pad(top, (0, 0, 0, KEPT - len(top))).flatten()
        torch.testing.assert_close(ours, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("kind", ["xlm-roberta", "distilbert"])
@pytest.mark.parametrize("head", ["pooler", "cnn", "onlstm", "onlstm32"])
def test_padding_and_batch_neighbours_never_change_a_texts_probability(head, kind, tiny_models):
    model = Classifier(Encoder(load_encoder(tiny_models[kind], with_pooler=True)), 0.1, head)
    tokens = examples(30).tokens
    alone = [predict(model, [text])[0] for text in tokens]
    assert np.ptp(alone) > 1e-3
    np.testing.assert_allclose(predict(model, tokens), alone, atol=1e-5)


def test_the_heads_read_the_stock_models_pooler_output_and_last_layers(tmp_path):
    folder = save_tiny_model("bert", tmp_path / "pooled", mlm_head=False)
    model = Classifier(Encoder(load_encoder(folder, with_pooler=True)), 0.0, "pooler").eval()
    pack = Pack.of(examples(5).tokens)
    ids, real = map(torch.as_tensor, pack.padded(1))
    stock = AutoModel.from_pretrained(folder)(ids, real.long(), output_hidden_states=True)
    torch.testing.assert_close(model.features(model.encoder, pack), stock.pooler_output)
    layers = [layer[real] for layer in stock.hidden_states[1:]]
    torch.testing.assert_close(model.encoder.last_layers(pack, 4), layers, atol=1e-5, rtol=1e-4)


def test_every_head_learns_and_is_stored_with_its_weights(tiny):
    heads = ["linear", "pooler", "cnn", "onlstm"]
    # One word tells the class, so that a tiny model learns it from any start.
    texts = [f"{word} {word} {word} {n}" for n in range(60) for word in ("good", "stupid")]
    data = [{"domain": "a", "language": "en", "train": save_table("a.csv", texts, [0, 1] * 60)}]
    preparation, _ = run_here(tiny, data=data, train="a", head=heads, lr=3e-3, epochs=5)
    for step, head in zip(preparation.plan.candidates, heads, strict=True):
        curve = preparation.folder.record(step).training.curve
        assert curve[-1]["train/loss"] < 0.8 * curve[0]["train/loss"]
        stored = load_file(preparation.folder.weights(step))
        assert any(name.startswith("features.") for name in stored) == (head != "linear")
