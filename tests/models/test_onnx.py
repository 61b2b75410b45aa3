"""An ONNX graph answers as torch does at every length, or it is not written."""

import importlib
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import xhate_ray
from tests.tiny import save_untried_model
from xhate_ray import XhateError
from xhate_ray.models import onnx_writing
from xhate_ray.models.loading import load_encoder
from xhate_ray.models.onnx_graph import GRAPH, Graph
from xhate_ray.models.onnx_writing import write_onnx


@pytest.fixture
def sliding():
    special = dict.fromkeys(("bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"), 0)
    return save_untried_model("modernbert", Path("model"), local_attention=16, **special)


def test_a_sliding_window_holds_in_texts_that_are_longer_than_it(sliding):
    write_onnx(sliding, int8=False, max_tokens=40)
    ids = torch.arange(5, 35)[None]
    found = Graph(sliding).states(ids[0].numpy())
    exact = load_encoder(sliding).eval()(input_ids=ids).last_hidden_state.detach()
    np.testing.assert_allclose(found, exact, atol=1e-4)


@pytest.mark.parametrize("kind", ["bert", "xlm-roberta", "modernbert"])
def test_each_part_of_a_call_is_read_as_if_it_stood_alone(kind, tiny_models, request):
    if kind in tiny_models:
        folder = shutil.copytree(tiny_models[kind], Path("model"))
    else:
        folder = request.getfixturevalue("sliding")
    write_onnx(folder, int8=False, max_tokens=40, with_parts=True)
    parts, stock = np.split(np.arange(5, 35), [4, 20]), load_encoder(folder).eval()
    alone = [stock(input_ids=torch.tensor(part)[None]).last_hidden_state[0] for part in parts]
    found = Graph(folder).last_states(parts)
    np.testing.assert_allclose(found, torch.cat(alone).detach(), atol=1e-4)


def test_a_graph_that_departs_from_torch_is_refused_before_it_is_quantised(sliding, monkeypatch):
    export = torch.onnx.export

    def from_a_short_trace(model, inputs, *arguments, **options):
        export(model, (inputs[0][:, :7],), *arguments, **options)

    monkeypatch.setattr(torch.onnx, "export", from_a_short_trace)
    with pytest.raises(XhateError, match=r"modernbert.*21 tokens.*without --onnx"):
        write_onnx(sliding, int8=True, max_tokens=40)
    assert not (sliding / GRAPH).exists()


def test_any_error_of_the_tracer_is_a_refusal(sliding, monkeypatch):
    def fail(*arguments, **options):
        raise AssertionError

    monkeypatch.setattr(onnx_writing.torch.onnx, "export", fail)
    with pytest.raises(XhateError, match=r"cannot be written as ONNX.*without --onnx"):
        write_onnx(sliding, int8=False, max_tokens=40)


def test_importing_the_package_turns_telemetry_off_unless_the_user_has_chosen(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    importlib.reload(xhate_ray)
    assert os.environ.pop("ORT_DISABLE_TELEMETRY") == "0"
    importlib.reload(xhate_ray)
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
