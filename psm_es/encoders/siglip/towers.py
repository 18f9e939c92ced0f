"""SigLIP's image and text towers as ONNX graphs, built from the published weights."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto

from psm_es.encoders.siglip.graph import Array, Graph, Precision, ints
from psm_es.encoders.siglip.shapes import HEAD_WIDTH, HEADS, LAYERS, TOKENS, WIDTH


def image_tower(weights: Mapping[str, Array], float_layers: int) -> bytes:
    """pixels (batch, 224, 224, 3) uint8 -> (batch, 768). The layers after the first `float_layers` are int8."""
    graph = Graph(weights, "vision_model.")
    patches = graph.op("Transpose", graph.op("Reshape", "pixels", ints(-1, 14, 16, 14, 48)), perm=[0, 1, 3, 2, 4])
    patches = graph.op("Cast", graph.op("Reshape", patches, ints(-1, 196, WIDTH)), to=TensorProto.FLOAT)
    kernel, bias = graph.pair("embeddings.patch_embedding")
    kernel = kernel.transpose(0, 2, 3, 1).reshape(WIDTH, -1)
    # Scaling pixels to [-1, 1] is folded into the patch embedding.
    offset = bias - kernel.sum(axis=1) + graph.weights["embeddings.position_embedding.weight"]
    x = graph.linear(patches, kernel / 127.5, offset, "float")
    for layer in range(LAYERS):
        precision: Precision = "float" if layer < float_layers else "tensor"
        x = graph.attend(x, graph.heads(graph.projections(x, layer, precision), 3), layer, precision)
    pooled = _attention_pool(graph, graph.norm(x, "post_layernorm"))
    output = graph.feed_forward(pooled, "head.layernorm", "head.mlp", "float")
    return graph.serialise({"pixels": (TensorProto.UINT8, ["batch", 224, 224, 3])}, [output])


def _attention_pool(graph: Graph, x: str) -> str:
    """The head has one fixed query, so keys fold into it, and values are projected after pooling."""
    to_query, to_key, to_value = np.split(graph.weights["head.attention.in_proj_weight"], 3)
    query_bias, _, value_bias = np.split(graph.weights["head.attention.in_proj_bias"], 3)
    query = (to_query @ graph.weights["head.probe"].ravel() + query_bias).reshape(HEADS, HEAD_WIDTH)
    probe = np.einsum("hd,hdi->ih", query * HEAD_WIDTH**-0.5, to_key.reshape(HEADS, HEAD_WIDTH, WIDTH))
    attention = graph.op("Softmax", graph.op("Transpose", graph.op("MatMul", x, probe), perm=[0, 2, 1]))
    pooled = graph.op("Reshape", graph.op("MatMul", attention, x), ints(-1, HEADS, 1, WIDTH))
    values = graph.op("MatMul", pooled, to_value.reshape(HEADS, HEAD_WIDTH, WIDTH).transpose(0, 2, 1))
    joined = graph.op("Add", graph.op("Reshape", values, ints(-1, WIDTH)), value_bias)
    return graph.linear(joined, *graph.pair("head.attention.out_proj"), "float")


def token_table(weights: Mapping[str, Array]) -> Array:
    """It is most of the text tower and a text needs few of its rows, so it is kept out of the graph."""
    return weights["text_model.embeddings.token_embedding.weight"].astype(np.float16)


def text_tower(weights: Mapping[str, Array], float_layers: int) -> bytes:
    """The table's rows (batch, n, 768) and the fields of a `Shortcut` -> (batch, 768), and all projections."""
    graph = Graph(weights, "text_model.")
    x = graph.op(
        "Add",
        graph.op("Cast", "tokens", to=TensorProto.FLOAT),
        graph.op("Gather", graph.weights["embeddings.position_embedding.weight"], "positions"),
    )
    projections = []
    for layer in range(LAYERS):
        precision: Precision = "float" if layer < float_layers else "tensor"
        projections.append(graph.projections(x, layer, precision))
        query = graph.op("Slice", projections[-1], ints(0), ints(WIDTH), ints(2))
        computed = graph.op("Slice", projections[-1], ints(WIDTH), ints(3 * WIDTH), ints(2))
        mixing, offsets = (graph.op("Gather", name, np.array(layer, np.int64)) for name in ("mixing", "offsets"))
        memory = graph.op("Add", graph.op("MatMul", mixing, computed), offsets)
        if layer == LAYERS - 1:
            # The text is read from its last position alone.
            x, query = (graph.op("Gather", values, ints(-1), axis=1) for values in (x, query))
        x = graph.attend(x, [*graph.heads(query, 1), *graph.heads(memory, 2)], layer, precision)
    last = graph.norm(graph.op("Reshape", x, ints(-1, WIDTH)), "final_layer_norm")
    inputs: dict[str, tuple[int, list[int | str]]] = {
        "tokens": (TensorProto.FLOAT16, ["batch", "n", WIDTH]),
        "positions": (TensorProto.INT64, ["n"]),
        "mixing": (TensorProto.FLOAT, [LAYERS, TOKENS, "n"]),
        "offsets": (TensorProto.FLOAT, [LAYERS, TOKENS, 2 * WIDTH]),
    }
    return graph.serialise(inputs, [graph.linear(last, *graph.pair("head"), "float"), *projections])
