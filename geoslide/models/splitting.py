"""Cuts a graph in two at its transformer's features, so that `windows.py` can run the first part on its own."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from geoslide.models.builder import Builder
from geoslide.models.model import TRANSFORMER_WINDOW
from geoslide.models.structure import Wiring


def narrowing(graph: onnx.GraphProto) -> onnx.NodeProto:
    """The convolution that takes the transformer's features. No other has so many inputs."""
    channels = {weight.name: weight.dims[1] for weight in graph.initializer if len(weight.dims) == 4}
    return max((node for node in graph.node if node.op_type == "Conv"), key=lambda node: channels[node.input[1]])


def seam(graph: onnx.GraphProto) -> str:
    """All that the rest of the network takes from the transformer."""
    return Wiring(graph.node).after(narrowing(graph).output[0], "Sigmoid", "Mul").output[0]


def on_chosen_cells(graph: onnx.ModelProto) -> onnx.ModelProto:
    """The transformer sees only those of a window's cells that the input `cells` lists, and gives them in a row."""
    wiring = Wiring(graph.graph.node)
    padded = wiring.after(wiring.image, "Pad").output[0]
    patches = wiring.after(padded, "Reshape", "Transpose", "Reshape", "Sub", "Div", "Resize", "Conv").output[0]
    tokens = wiring.after(patches, "Reshape", "Transpose", "Add").output[0]
    features = narrowing(graph.graph).input[0]
    joined = wiring.before(features, "Concat").output[0]
    add = Builder(graph)
    add.graph.input.append(helper.make_tensor_value_info("cells", TensorProto.INT64, [None]))
    for node in add.take_nodes():
        if node.output[0] == features:
            add("Transpose", add("Unsqueeze", joined, np.array([1], np.int64)), perm=[0, 3, 1, 2], output=features)
        elif node.output[0] == tokens:
            add("Gather", add("Add", *node.input), "cells", axis=1, output=tokens)
        else:
            add.graph.node.append(node)
    return add.finish(add.graph.output)


def up_to(graph: onnx.ModelProto, features: str) -> onnx.ModelProto:
    """From one window to its features."""
    shape = [1, TRANSFORMER_WINDOW, TRANSFORMER_WINDOW, 3]
    graph.graph.input[0].CopyFrom(helper.make_tensor_value_info("tiles", TensorProto.UINT8, shape))
    return Builder(graph).finish([helper.make_empty_tensor_value_info(features)])


def onwards_from(graph: onnx.ModelProto, features: str) -> onnx.ModelProto:
    """With these features as an input, in place of all that makes them."""
    graph.graph.input.append(helper.make_tensor_value_info("features", TensorProto.UINT8, [None] * 4))
    for node in graph.graph.node:
        node.input[:] = ["features" if name == features else name for name in node.input]
    return Builder(graph).finish(graph.graph.output)
