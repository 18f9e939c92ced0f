"""A small builder of ONNX graphs, with the transformer pieces that both SigLIP towers use."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray

from psm_es.encoders.siglip.shapes import HEAD_WIDTH, HEADS, WIDTH

Array = NDArray[Any]
Precision = Literal["float", "tensor", "token"]
"""How a matrix product quantises its input to int8: not at all, or with one scale per tensor or per token."""

CONTRIB = "com.microsoft"


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


class Graph:
    def __init__(self, weights: Mapping[str, Array], prefix: str) -> None:
        self.weights = {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(onnx.numpy_helper.from_array(value, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        output = f"n{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, names, [output], **attributes))
        return output

    def pair(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def linear(self, x: str, weight: Array, bias: Array, precision: Precision) -> str:
        """x @ weight.T + bias, for `weight` of shape (outputs, inputs)."""
        if precision == "float":
            return self.op("Add", self.op("MatMul", x, weight.T), bias)
        # Seven bits, because processors without VNNI saturate on sums of full 8-bit products.
        scale = np.abs(weight).max(axis=1) / 63 + 1e-12
        codes = np.rint(weight.T / scale).astype(np.int8)
        if precision == "tensor":
            return self.op("DynamicQuantizeMatMul", x, codes, scale, "", bias, domain=CONTRIB)
        # After GELU a few tokens are a hundred times larger than the rest, and would take the whole range.
        peak = self.op("Max", self.op("ReduceMax", x, ints(-1)), np.ones(1, np.float32))
        product = self.op("DynamicQuantizeMatMul", self.op("Div", x, peak), codes, scale, domain=CONTRIB)
        return self.op("Add", self.op("Mul", product, peak), bias)

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self.pair(name), epsilon=1e-6)

    def normed_linear(self, x: str, norm: str, weight: Array, bias: Array, precision: Precision) -> str:
        """Layer norm, then a linear map. Each channel's scale is shared between the two, so both quantise well."""
        gain, shift = self.pair(norm)
        folded = weight * gain
        spread = np.sqrt(np.mean(folded**2, axis=0))
        share = np.sqrt(np.maximum(spread / np.median(spread), 1e-3))
        normed = self.op("LayerNormalization", x, share, epsilon=1e-6)
        return self.linear(normed, folded / share, bias + weight @ shift, precision)

    def projections(self, x: str, layer: int, precision: Precision) -> str:
        """A block's queries, keys and values, side by side, for x (batch, tokens, WIDTH)."""
        name = f"encoder.layers.{layer}."
        weights, biases = zip(*(self.pair(f"{name}self_attn.{part}_proj") for part in "qkv"), strict=True)
        return self.normed_linear(x, name + "layer_norm1", np.concatenate(weights), np.concatenate(biases), precision)

    def heads(self, x: str, parts: int) -> list[str]:
        """(batch, tokens, parts * WIDTH) -> `parts` times (batch, HEADS, tokens, HEAD_WIDTH)."""
        split = self.op("Transpose", self.op("Reshape", x, ints(0, 0, parts, HEADS, HEAD_WIDTH)), perm=[2, 0, 3, 1, 4])
        return [self.op("Gather", split, np.array(part, np.int64)) for part in range(parts)]

    def attend(self, x: str, heads: Sequence[str], layer: int, precision: Precision) -> str:
        """The rest of a pre-norm block."""
        name, (query, key, value) = f"encoder.layers.{layer}.", heads
        logits = self.op("FusedMatMul", query, key, domain=CONTRIB, alpha=HEAD_WIDTH**-0.5, transB=1)
        mixed = self.op("Transpose", self.op("MatMul", self.op("Softmax", logits), value), perm=[0, 2, 1, 3])
        mixed = self.op("Reshape", mixed, ints(0, 0, WIDTH))
        x = self.op("Add", x, self.linear(mixed, *self.pair(name + "self_attn.out_proj"), precision))
        return self.feed_forward(x, name + "layer_norm2", name + "mlp", precision)

    def feed_forward(self, x: str, norm: str, mlp: str, precision: Precision) -> str:
        hidden = self.op("FastGelu", self.normed_linear(x, norm, *self.pair(f"{mlp}.fc1"), precision), domain=CONTRIB)
        second: Precision = "token" if precision == "tensor" else precision
        return self.op("Add", x, self.linear(hidden, *self.pair(f"{mlp}.fc2"), second))

    def serialise(self, inputs: Mapping[str, tuple[int, list[int | str]]], outputs: Sequence[str]) -> bytes:
        """`inputs` has the type and shape of each."""
        helper = onnx.helper
        graph = helper.make_graph(
            self.nodes,
            "siglip",
            [helper.make_tensor_value_info(name, *form) for name, form in inputs.items()],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(CONTRIB, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())
