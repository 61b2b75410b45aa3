"""Write an encoder as an ONNX graph for one text, exact or in 8-bit integers."""

import logging
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from xhate_ray.errors import XhateError
from xhate_ray.models.encoder import is_packable
from xhate_ray.models.heads import LAST_LAYERS
from xhate_ray.models.loading import load_encoder
from xhate_ray.models.onnx_graph import GRAPH, PARTS
from xhate_ray.pretrained.model_files import short_cause

_SHORT = 3
_TOLERANCE = 1e-3  # This is a share of the length of a token's vector. Rounding stays far below it.


class _LastLayers(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock = stock

    def forward(self, ids: Tensor) -> tuple[Tensor, ...]:
        output = self.stock(input_ids=ids, output_hidden_states=True)
        return (*output.hidden_states[1:-1], output.last_hidden_state)[-LAST_LAYERS:]


class _PartsApart(_LastLayers):
    """A BERT-like encoder that reads each part as `Encoder` reads a text.

    The stock attention would be traced with three products and 25 nodes that only compute shapes.
    """

    def __init__(self, stock: Any) -> None:
        super().__init__(stock)
        self.projections = nn.ModuleList(_joined(x.attention.self) for x in stock.encoder.layer)

    def forward(self, ids: Tensor, parts: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        config, embeddings = self.stock.config, self.stock.embeddings
        together = parts[:, :, None] == parts[:, None, :]  # (1, tokens, tokens)
        so_far = together.long().tril()
        if config.model_type == "bert":
            positions = so_far.sum(dim=2) - 1
        else:
            counted = (ids != config.pad_token_id).long()
            positions = (so_far * counted).sum(dim=2) * counted + config.pad_token_id
        mask, heads = torch.where(together, 0.0, -torch.inf), config.num_attention_heads
        size = config.hidden_size // heads
        states = [embeddings(ids, torch.zeros_like(ids), positions)]
        for layer, projection in zip(self.stock.encoder.layer, self.projections, strict=True):
            projected = projection(states[-1]).view(-1, 3 * heads, size).transpose(0, 1)
            queries, keys, values = projected.split(heads)  # Each is (heads, tokens, size).
            weights = (queries @ keys.transpose(1, 2) * size**-0.5 + mask).softmax(dim=2)
            attended = (weights @ values).transpose(0, 1).reshape(1, -1, config.hidden_size)
            states.append(layer.feed_forward_chunk(layer.attention.output(attended, states[-1])))
        return tuple(states[1:][-LAST_LAYERS:])


def _joined(attention: Any) -> nn.Linear:
    """Return one layer that gives the queries, keys and values."""
    layers, joined = (attention.query, attention.key, attention.value), nn.Linear(1, 1)
    joined.weight = nn.Parameter(torch.cat([layer.weight for layer in layers]))
    joined.bias = nn.Parameter(torch.cat([layer.bias for layer in layers]))
    return joined


def write_onnx(folder: Path, int8: bool, max_tokens: int, with_parts: bool = False) -> None:
    """Export the encoder in `folder` as an ONNX graph, into the same folder.

    A graph that does not answer as torch does, for texts of up to `max_tokens`, is refused.
    `with_parts` lets a BERT-like encoder read several sentences apart in one call.
    """
    with tempfile.TemporaryDirectory(dir=folder) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)
        try:
            traced = _traced(folder, Path(scratch, GRAPH), max_tokens, with_parts)
            if int8:
                _quantise(traced, folder / GRAPH)
            else:
                data = f"{GRAPH}.data"
                onnx.save(
                    onnx.load(traced), folder / GRAPH, save_as_external_data=True, location=data
                )
        finally:
            logging.disable(logging.NOTSET)


def _traced(folder: Path, path: Path, max_tokens: int, with_parts: bool) -> Path:
    stock = load_encoder(folder).eval()
    config = stock.config
    names = [f"layer{n}" for n in range(1, config.num_hidden_layers + 1)][-LAST_LAYERS:]
    with_parts = with_parts and is_packable(config)
    model = (_PartsApart if with_parts else _LastLayers)(stock).eval()
    # A shorter trace would lack what only long texts need, such as a sliding window's mask.
    inputs = _inputs(stock, max_tokens, with_parts)
    try:
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            str(path),
            input_names=[*inputs],
            output_names=names,
            dynamic_axes={name: {1: "tokens"} for name in (*inputs, *names)},
            opset_version=17,
            dynamo=False,
        )
        fault = _mismatch(model, path, max_tokens, with_parts)
    except Exception as error:  # The tracer's and ONNX Runtime's errors share no base class.
        fault = short_cause(error)
    if fault:
        raise XhateError(
            f"this {config.model_type} model cannot be written as ONNX ({fault}). "
            "Export it without --onnx and --int8."
        )
    return path


def _mismatch(model: _LastLayers, graph: Path, max_tokens: int, with_parts: bool) -> str | None:
    """Say where the graph departs from torch, on a short, a middling and a full-length text."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    for length in (min(_SHORT, max_tokens), max_tokens // 2 + 1, max_tokens):
        inputs = _inputs(model.stock, length, with_parts, seed=1)  # They differ from the trace's.
        with torch.no_grad():
            exact = _by_the_stock_model(model.stock, inputs["ids"], with_parts)
        outputs = session.run(None, {name: value.numpy() for name, value in inputs.items()})
        found = torch.cat([*map(torch.from_numpy, outputs)])
        allowed = _TOLERANCE * exact.norm(dim=-1)
        if found.shape != exact.shape or not ((found - exact).norm(dim=-1) <= allowed).all():
            return f"on a text of {length} tokens, the graph's output differs from torch's"
    return None


def _by_the_stock_model(stock: Any, ids: Tensor, with_parts: bool) -> Tensor:
    """Return the states that a graph is held to: (layers, tokens, width)."""
    parts = ids.split(_SHORT, dim=1) if with_parts else [ids]
    return torch.cat([torch.cat(_LastLayers(stock)(part)) for part in parts], dim=1)


def _inputs(stock: Any, length: int, with_parts: bool, seed: int = 0) -> dict[str, Tensor]:
    """Return a random text without padding. Each input is (1, length)."""
    ids = torch.arange(stock.config.vocab_size)
    ids = ids[ids != (stock.config.pad_token_id or 0)]
    ids = ids[torch.randint(len(ids), (1, length), generator=torch.Generator().manual_seed(seed))]
    return {"ids": ids, PARTS: torch.arange(length)[None] // _SHORT} if with_parts else {"ids": ids}


def _quantise(source: Path, target: Path) -> None:
    model = onnx.load(source)
    _quantise_tables(model.graph)
    quantize_dynamic(
        model,
        target,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range=True,  # Without VNNI, sums of full 8-bit products would overflow.
        weight_type=QuantType.QInt8,
        use_external_data_format=True,
    )


def _quantise_tables(graph: onnx.GraphProto) -> None:
    """Store each embedding table in 8 bits, with a scale for each row.

    ONNX Runtime's own method has one scale for the table, which rounds most rows to a few values.
    """
    tables = {one.name: one for one in graph.initializer if len(one.dims) == 2}
    uses = Counter(name for node in graph.node for name in node.input)
    nodes = []
    for node in graph.node:
        name = node.input[0] if node.op_type == "Gather" else ""
        if name not in tables or uses[name] > 1 or tables[name].data_type != onnx.TensorProto.FLOAT:
            nodes.append(node)
            continue
        values = numpy_helper.to_array(tables[name])
        scales = np.abs(values).max(axis=1, keepdims=True).clip(min=1e-12) / 127
        tables[name].CopyFrom(numpy_helper.from_array(np.rint(values / scales).astype("i1"), name))
        graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
        ids, rows = node.input[1], node.output[0]
        nodes += [
            helper.make_node("Gather", [name, ids], [f"{rows}.int8"]),
            helper.make_node(
                "Cast", [f"{rows}.int8"], [f"{rows}.float"], to=onnx.TensorProto.FLOAT
            ),
            helper.make_node("Gather", [f"{name}.scales", ids], [f"{rows}.scales"]),
            helper.make_node("Mul", [f"{rows}.float", f"{rows}.scales"], [rows]),
        ]
    del graph.node[:]
    graph.node.extend(nodes)
