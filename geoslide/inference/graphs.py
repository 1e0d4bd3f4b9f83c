"""The fp32, fp16 and INT8 graphs that run. Each is derived from the model file alone."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper

from geoslide.inference.builder import Builder
from geoslide.inference.int8 import Quantiser
from geoslide.inference.model import LOGIT_STEP, Model


def cpu_session(graph: onnx.ModelProto, options: ort.SessionOptions | None = None) -> ort.InferenceSession:
    return ort.InferenceSession(graph.SerializeToString(), options, providers=["CPUExecutionProvider"])


def folded(model: Model) -> onnx.ModelProto:
    """The stored graph with float32 weights, and batch normalisation folded into the convolutions."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        cpu_session(model.proto, options)
        graph = onnx.load(options.optimized_model_filepath)
    del graph.graph.value_info[:]
    return graph


def activation_ranges(model: Model, images: Iterable[np.ndarray]) -> dict[str, list[float]]:
    """What INT8 needs. The most extreme tenth of the images is left out, which buys finer levels for the rest."""
    add = Builder(folded(model))
    kinds = ("Conv", "Mul", "Add", "Concat", "ReduceMean")
    names = [node.output[0] for node in add.graph.node if node.op_type in kinds and "/decode/" not in node.name]
    ends = [add(op, name, keepdims=0) for name in names for op in ("ReduceMin", "ReduceMax")]
    session = cpu_session(add.finish([helper.make_empty_tensor_value_info(end) for end in ends]))
    seen = np.array([session.run(None, {"tiles": image[None]}) for image in images])
    lows, highs = np.quantile(seen[:, ::2], 0.1, axis=0), np.quantile(seen[:, 1::2], 0.9, axis=0)
    return {name: [round(float(low), 4), round(float(high), 4)] for name, low, high in zip(names, lows, highs)}


def probe() -> bytes:
    """Multiplies a [4, 64] uint8 input by the largest 8-bit weights."""
    declare = helper.make_tensor_value_info
    graph = helper.make_graph([], "probe", [declare("x", TensorProto.UINT8, [4, 64])], [])
    add = Builder(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]))
    sums = add("MatMulInteger", "x", np.full((64, 16), 127, np.int8))
    return add.finish([declare(sums, TensorProto.INT32, None)]).SerializeToString()


def in_fp16(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Box decoding stays in float32: half precision cannot tell pixel 1,025 from pixel 1,025.5."""
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    decoding = [node.name for node in graph.graph.node if "/decode/" in node.name]
    half = OnnxModel(convert_float_to_float16(graph, keep_io_types=True, node_block_list=decoding))
    half.remove_cascaded_cast_nodes()
    half.topological_sort()
    return half.model


def thresholded(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Returns only the boxes whose score passes the input `threshold`, so that little leaves the device."""
    add = Builder(graph)
    add.graph.input.append(helper.make_tensor_value_info("threshold", TensorProto.FLOAT, []))
    best = add("ReduceMax", "scores", axes=[2], keepdims=0)
    where = add("Transpose", add("NonZero", add("GreaterOrEqual", best, "threshold")))
    logits = add("Clip", add("Round", add("Div", "outline", np.float32(LOGIT_STEP))), np.float32(-127), np.float32(127))
    outputs = [where, add("GatherND", "boxes", where), add("GatherND", "scores", where)]
    outputs.append(add("Cast", logits, to=TensorProto.INT8))
    return add.finish([helper.make_empty_tensor_value_info(name) for name in outputs])


def derive(model: Model, precision: str, weight_limit: int) -> bytes:
    graph = folded(model)
    if precision == "fp16":
        graph = in_fp16(graph)
    if precision == "int8":
        graph = Quantiser(graph, model.card.ranges, weight_limit).rewrite()
    return thresholded(graph).SerializeToString()
