"""Rewrites a folded float graph in 8-bit integers, from stored activation ranges.

ONNX Runtime's own quantiser leaves transposes and float attention between the convolutions, which take a third of
the time. Here activations stay uint8 and channels-last from the tile to the last convolutions, whose sums come out
as floats. A transformer's linear layers multiply in 8 bits too. Whatever has no rule below (attention, the box
decoding) stays in float.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from geoslide.common.errors import GeoslideError
from geoslide.models.builder import ORT, Builder
from geoslide.models.structure import Wiring, feeding_convolutions

WIDEST_GATE = 1024  # channels: a float tensor with more is a transformer's features, not an attention gate's
SILU_FLOOR = -6.0  # below this, SiLU is zero to within 0.015, so the 256 levels are better spent above it


class Quantised(NamedTuple):
    name: str
    scale: np.float32
    zero: np.uint8


def levels(low: float, high: float) -> tuple[np.float32, np.uint8]:
    low = min(low, 0)
    high = max(high, 1e-6)
    scale = (high - low) / 255
    return np.float32(scale), np.uint8(round(-low / scale))


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def four_pixels_wide(weight: np.ndarray) -> np.ndarray:
    """The first, stride-2 convolution for a tile seen as groups of four pixels, each of which gives two.

    The fast kernels need a multiple of four channels. Once the rows are padded, two groups hold all that is needed.
    """
    outputs, _, rows, columns = weight.shape
    wide = np.zeros((2, outputs, 3, rows, 8), weight.dtype)
    for phase, start in enumerate((0, 2)):
        wide[phase, ..., start : start + columns] = weight
    return wide.reshape(2 * outputs, 3, rows, 2, 4).transpose(0, 4, 1, 2, 3).reshape(2 * outputs, 12, rows, 2)


class Quantiser:
    """Each `_op` method adds that operator's integer form and returns it, or returns None to leave it in float."""

    def __init__(self, model: onnx.ModelProto, ranges: Mapping[str, Sequence[float]], weight_limit: int) -> None:
        self.weights = {weight.name: numpy_helper.to_array(weight) for weight in model.graph.initializer}
        self.ranges = dict(ranges)
        self.weight_limit = weight_limit
        self.inner = feeding_convolutions(model.graph)
        self.add = Builder(model)
        self.nodes = self.add.take_nodes()
        self.wiring = Wiring(self.nodes)
        uses = {name: len(nodes) for name, nodes in self.wiring.consumers.items()}
        for node in reversed(self.nodes):
            if node.op_type == "Sigmoid" and uses[node.input[0]] == 2 and node.input[0] in ranges:
                low, high = ranges[node.input[0]]
                self.ranges[node.input[0]] = max(low, SILU_FLOOR), high
            if node.op_type == "Concat" and node.output[0] in ranges:  # equal levels make it a plain copy
                self.ranges |= {name: self.ranges[node.output[0]] for name in node.input if uses[name] == 1}
        self.integers = {self.wiring.image: Quantised("tiles", *levels(0, 1))}
        self.floats: set[str] = set()

    def rewrite(self) -> onnx.ModelProto:
        for node in self.nodes:
            if node.output[0] in self.floats:  # a bias that its linear layer has added
                continue
            if node.op_type == "MatMul" and node.input[1] in self.weights:
                self.linear(node)
                continue
            if node.op_type == "Conv" and node.input[0] not in self.integers:
                self.quantise_if_wide(node)
            rule = getattr(self, f"_{node.op_type.lower()}", None)
            result = rule(node) if rule and node.input[0] in self.integers else None
            if isinstance(result, Quantised):
                self.integers[node.output[0]] = result
                continue
            if result is None:
                for name in node.input:
                    if name in self.integers and name not in self.floats:
                        self.dequantise(self.integers[name], name)
                self.add.graph.node.append(node)
            self.floats.update(node.output)
        return self.add.finish(self.add.graph.output)

    def dequantise(self, x: Quantised, output: str) -> str:
        self.floats.add(output)
        return self.add("Transpose", self.add("DequantizeLinear", *x), perm=[0, 3, 1, 2], output=output)

    def quantise(self, name: str, low: float, high: float) -> None:
        channels_last = self.add("Transpose", name, perm=[0, 2, 3, 1])
        out = levels(low, high)
        self.integers[name] = Quantised(self.add("QuantizeLinear", channels_last, *out), *out)

    def quantise_if_wide(self, convolution: onnx.NodeProto) -> None:
        features, weight = convolution.input[:2]
        if self.weights[weight].shape[1] > WIDEST_GATE:
            self.quantise(features, *self.range_of(features))

    def range_of(self, tensor: str) -> Sequence[float]:
        """Ranges are stored under the names that the exporter and the runtime gave, which another version may not."""
        if tensor not in self.ranges:
            raise GeoslideError(f"The model has no INT8 range for {tensor}. Give --precision fp32.")
        return self.ranges[tensor]

    def levels_of(self, node: onnx.NodeProto) -> tuple[np.float32, np.uint8]:
        return levels(*self.range_of(node.output[0]))

    def linear(self, node: onnx.NodeProto) -> None:
        """Tokens' ranges vary too much to be stored, so they are measured on each run."""
        weight = self.weights[node.input[1]]
        step = np.abs(weight).max(0) / self.weight_limit + np.float32(1e-12)
        rounded = np.rint(weight / step).astype(np.int8)
        biased = self.wiring.after(node.output[0], "Add")
        bias = next(name for name in biased.input if name in self.weights)
        self.add("DynamicQuantizeMatMul", node.input[0], rounded, step, "", bias, output=biased.output[0], domain=ORT)
        self.floats.update(biased.output)

    def _conv(self, node: onnx.NodeProto) -> Quantised | str:
        x = self.integers[node.input[0]]
        weight = self.weights[node.input[1]]
        bias = self.weights[node.input[2]]
        layout = attributes(node)
        first = x.name == "tiles"
        if first:
            pad = layout["pads"][0]
            rows = self.add("Reshape", x.name, np.array([0, 0, -1], np.int64))
            padded = self.add("Pad", rows, np.array([0, 0, 3 * pad, 0, 0, 3 * (4 - pad)], np.int64))
            x = x._replace(name=self.add("Reshape", padded, np.array([0, 0, -1, 12], np.int64)))
            weight = four_pixels_wide(weight)
            bias = np.tile(bias, 2)
            layout |= {"strides": [2, 1], "kernel_shape": weight.shape[2:], "pads": [pad, 0] * 2}
        # The floor keeps a dead channel's bias within int32.
        least_step = np.abs(bias) / x.scale / 2**30 + 1e-12
        step = np.maximum(np.abs(weight).max((1, 2, 3)) / self.weight_limit, least_step)
        weight = np.rint(weight / step[:, None, None, None]).astype(np.int8)
        if node.output[0] not in self.inner:  # a head's last 1x1 convolution
            sums = self.add(
                "MatMulIntegerToFloat", x.name, weight[:, :, 0, 0].T, x.scale, step, x.zero, "", bias, domain=ORT
            )
            return self.add("Transpose", sums, perm=[0, 3, 1, 2], output=node.output[0])
        out = self.levels_of(node)
        bias = np.rint(bias / step / x.scale).astype(np.int32)
        inputs = (*x, weight, step, np.zeros(len(step), np.int8), *out, bias)
        name = self.add("QLinearConv", *inputs, channels_last=1, domain=ORT, **layout)
        if first:
            name = self.add("Reshape", name, np.array([0, 0, -1, len(bias) // 2], np.int64))
        return Quantised(name, *out)

    def _shape(self, node: onnx.NodeProto) -> str:
        shape = self.add("Shape", self.integers[node.input[0]].name)
        return self.add("Gather", shape, np.array([0, 3, 1, 2], np.int64), output=node.output[0])

    def _sigmoid(self, node: onnx.NodeProto) -> Quantised:
        out = levels(0, 1)
        return Quantised(self.add("QLinearSigmoid", *self.integers[node.input[0]], *out, domain=ORT), *out)

    def _mul(self, node: onnx.NodeProto) -> Quantised | None:
        other = node.input[1]
        out = self.levels_of(node)
        if other not in self.integers:
            if node.op_type != "Mul":
                return None
            self.quantise(other, 0, 1)  # an attention block's weights
        inputs = (*self.integers[node.input[0]], *self.integers[other], *out)
        return Quantised(self.add(f"QLinear{node.op_type}", *inputs, domain=ORT), *out)

    _add = _mul

    def _concat(self, node: onnx.NodeProto) -> Quantised:
        out = self.levels_of(node)
        parts = [part for name in node.input for part in self.integers[name]]
        return Quantised(self.add("QLinearConcat", *out, *parts, axis=3, domain=ORT), *out)

    def _maxpool(self, node: onnx.NodeProto) -> Quantised:
        x = self.integers[node.input[0]]
        kept = {k: attributes(node)[k] for k in ("kernel_shape", "pads", "strides")}
        return x._replace(name=self.add("NhwcMaxPool", x.name, domain=ORT, **kept))

    def _resize(self, node: onnx.NodeProto) -> Quantised:
        """Doubling by two copies, many times faster than Resize is on this layout."""
        x = self.integers[node.input[0]]
        wide = self.add("Concat", x.name, x.name, axis=3)
        shape = self.add("Mul", self.add("Shape", x.name), np.array([1, 2, 2, 1], np.int64))
        return x._replace(name=self.add("Reshape", self.add("Concat", wide, wide, axis=2), shape))

    def _reducemean(self, node: onnx.NodeProto) -> str | None:
        """Means over rows, columns or both, as a global pool over a view that folds the other axis away."""
        x = self.integers[node.input[0]]
        axes = attributes(node)["axes"]
        out = self.levels_of(node)
        if 1 in axes:
            return None
        shape = self.add("Shape", x.name)
        kept = np.array([1, 2 not in axes, 3 not in axes, 1], np.int64)
        view: str | np.ndarray = shape
        if axes == [2]:
            view = np.array([0, 0, 1, -1], np.int64)
        if axes == [3]:
            view = self.add("Concat", np.array([-1, 1], np.int64), self.add("Shape", x.name, start=2), axis=0)
        folded = self.add("Reshape", x.name, view)
        mean = self.add("QLinearGlobalAveragePool", folded, x.scale, x.zero, *out, channels_last=1, domain=ORT)
        mean = self.add("Reshape", mean, self.add("Add", self.add("Mul", shape, kept), 1 - kept))
        return self.dequantise(Quantised(mean, *out), node.output[0])
