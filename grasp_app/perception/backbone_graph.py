"""Writes DINOv2's first layers as an ONNX graph, so that running it needs no PyTorch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from grasp_app.geometry import Array

_RUNTIME = "com.microsoft"  # ONNX Runtime's fused operators.
_WIDTH, _ATTENTION_HEADS = 384, 6  # DINOv2-small's own.


class _Graph:
    def __init__(self, weights: dict[str, Array], int8: bool) -> None:
        self.weights, self.int8 = weights, int8
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [name if isinstance(name, str) else self._constant(name) for name in inputs]
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def linear(self, value: str, layer: str, gain: Array | float = 1.0) -> str:
        weight = self.weights[f"{layer}.weight"].T * gain
        bias = self.weights[f"{layer}.bias"] * gain
        # Rounding this one layer would cost as much accuracy as all the others together.
        if not self.int8 or layer.startswith("encoder.layer.0.mlp"):
            return self.add("Add", self.add("MatMul", value, weight), bias)
        # Seven bits: with eight, processors without VNNI overflow their 16-bit sums.
        scale = np.abs(weight).max(axis=0) / 63
        rounded = np.round(weight / scale).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", value, rounded, scale, "", bias, domain=_RUNTIME)

    def norm(self, value: str, layer: str) -> str:
        weight, bias = self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]
        return self.add("LayerNormalization", value, weight, bias, epsilon=1e-6)

    def block(self, tokens: str, name: str) -> str:
        normed = self.norm(tokens, f"{name}.norm1")
        parts = [
            self.linear(normed, f"{name}.attention.attention.{part}")
            for part in ("query", "key", "value")
        ]
        mixed = self.add("MultiHeadAttention", *parts, num_heads=_ATTENTION_HEADS, domain=_RUNTIME)
        gain = self.weights[f"{name}.layer_scale1.lambda1"]
        tokens = self.add("Add", tokens, self.linear(mixed, f"{name}.attention.output.dense", gain))
        hidden = self.linear(self.norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
        hidden = self.add("Gelu", hidden, domain=_RUNTIME)
        gain = self.weights[f"{name}.layer_scale2.lambda1"]
        return self.add("Add", tokens, self.linear(hidden, f"{name}.mlp.fc2", gain))

    def embedding(self) -> str:
        kernel = self.weights["embeddings.patch_embeddings.projection.weight"]
        projected = self.add("MatMul", "patches", kernel.transpose(2, 3, 1, 0).reshape(-1, _WIDTH))
        return self.add("Add", projected, "positions")


def write_graph(weights: Path, layers: Sequence[int], file: Path, int8: bool) -> None:
    """Writes a graph whose output joins the normalised tokens after each of `layers`."""
    graph = _Graph(load_file(weights), int8)
    tokens, taps = graph.embedding(), []
    for index in range(max(layers)):
        tokens = graph.block(tokens, f"encoder.layer.{index}")
        if index + 1 in layers:
            taps.append(graph.add("LayerNormalization", tokens, np.ones(_WIDTH, np.float32)))
    features = graph.add("Concat", *taps, axis=-1)

    def tensor(name: str, *shape: int | str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    inputs = [tensor("patches", 1, "tokens", 588), tensor("positions", "tokens", _WIDTH)]
    outputs = [tensor(features, 1, "tokens", _WIDTH * len(layers))]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "dinov2", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=9,
    )
    onnx.save(model, file)
