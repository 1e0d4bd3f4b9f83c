"""The fp32, fp16 and INT8 graphs that run. Each is derived from the model file alone."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper

from geoslide.models import splitting
from geoslide.models.builder import ORT, Builder
from geoslide.models.int8 import Quantiser
from geoslide.models.model import HEAD_WIDTH, LOGIT_STEP, Model
from geoslide.models.structure import Wiring, feeding_convolutions

# The CUDA provider adds these up in the input's own precision, and half precision overflows on a full-size tile.
WIDE_REDUCTIONS = ("ReduceMean", "ReduceSum", "GlobalAveragePool")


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


def feature_maps(graph: onnx.GraphProto) -> list[str]:
    """The tensors that INT8 may hold: what convolutions take, and what comes of them before the heads' ends."""
    inner = feeding_convolutions(graph)
    maps = dict.fromkeys(node.input[0] for node in graph.node if node.op_type == "Conv")
    for node in graph.node:
        continues = node.op_type in ("Conv", "Mul", "Add", "Concat", "ReduceMean", "MaxPool", "Resize")
        if continues and node.input[0] in maps and node.output[0] in inner:
            maps[node.output[0]] = None
    return list(maps)


def activation_ranges(model: Model, images: Iterable[np.ndarray]) -> dict[str, list[float]]:
    """What INT8 needs. The most extreme tenth of the images is left out, which buys finer levels for the rest."""
    add = Builder(folded(model))
    names = feature_maps(add.graph)
    ends = [add(op, name, keepdims=0) for name in names for op in ("ReduceMin", "ReduceMax")]
    session = cpu_session(add.finish([helper.make_empty_tensor_value_info(end) for end in ends]))
    seen = np.array([session.run(None, {"tiles": image[None]}) for image in images])
    lows = np.quantile(seen[:, ::2], 0.1, axis=0)
    highs = np.quantile(seen[:, 1::2], 0.9, axis=0)
    return {name: [round(float(low), 4), round(float(high), 4)] for name, low, high in zip(names, lows, highs)}


def probe() -> bytes:
    """Multiplies a [4, 64] uint8 input by the largest 8-bit weights."""
    declare = helper.make_tensor_value_info
    graph = helper.make_graph([], "probe", [declare("x", TensorProto.UINT8, [4, 64])], [])
    add = Builder(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]))
    sums = add("MatMulInteger", "x", np.full((64, 16), 127, np.int8))
    return add.finish([declare(sums, TensorProto.INT32, None)]).SerializeToString()


def with_fused_attention(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Each attention as one operator, which never holds the weights of all pairs of tokens at once."""
    wiring = Wiring(graph.graph.node)
    weights = {weight.name: weight for weight in graph.graph.initializer}
    inputs = {}  # the joined query, key and value, by the attention's output
    for softmax in (node for node in graph.graph.node if node.op_type == "Softmax"):
        output = wiring.after(softmax.output[0], "MatMul", "Transpose", "Reshape").output[0]
        inputs[output] = wiring.before(softmax.input[0], "Add")
    add = Builder(graph)
    for node in add.take_nodes():
        if (joined := inputs.get(node.output[0])) is None:
            add.graph.node.append(node)
            continue
        parts = [add.name() for _ in range(3)]
        add.graph.node.append(helper.make_node("Split", joined.output, parts, add.name(), axis=2))
        width = next(weights[name] for name in joined.input if name in weights).dims[0] // 3
        add("MultiHeadAttention", *parts, num_heads=width // HEAD_WIDTH, output=node.output[0], domain=ORT)
    return add.finish(add.graph.output)


def in_fp16(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Box decoding stays in float32 too: half precision cannot tell pixel 1,025 from pixel 1,025.5."""
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    inner = feeding_convolutions(graph.graph)
    decoding = [node for node in graph.graph.node if node.output[0] not in inner]
    exact = [node.name for node in decoding if node.op_type not in ("Conv", "Shape")]
    exact += [node.name for node in graph.graph.node if node.op_type in WIDE_REDUCTIONS]
    half = OnnxModel(convert_float_to_float16(graph, keep_io_types=True, node_block_list=exact))
    half.remove_cascaded_cast_nodes()
    half.topological_sort()
    for number, node in enumerate(half.model.graph.node):  # the converter repeats names, which runtimes refuse
        node.name = f"{node.op_type}_{number}"
    return half.model


def thresholded(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Returns only the boxes whose score passes the input `threshold`, so that little leaves the device."""
    add = Builder(graph)
    add.graph.input.append(helper.make_tensor_value_info("threshold", TensorProto.FLOAT, []))
    best = add("ReduceMax", "scores", axes=[2], keepdims=0)
    where = add("Transpose", add("NonZero", add("GreaterOrEqual", best, "threshold")))
    steps = add("Round", add("Div", "outline", np.float32(LOGIT_STEP)))
    logits = add("Clip", steps, np.float32(-127), np.float32(127))
    outputs = [where, add("GatherND", "boxes", where), add("GatherND", "scores", where)]
    outputs.append(add("Cast", logits, to=TensorProto.INT8))
    return add.finish([helper.make_empty_tensor_value_info(name) for name in outputs])


def in_int8(graph: onnx.ModelProto, model: Model, weight_limit: int, part: str) -> onnx.ModelProto:
    if part == "transformer":
        graph = splitting.on_chosen_cells(graph)
    seam = splitting.seam(graph.graph) if part != "whole" else ""
    quantiser = Quantiser(graph, model.card.ranges, weight_limit)
    graph = quantiser.rewrite()
    if part == "whole":
        return graph
    cut = splitting.up_to if part == "transformer" else splitting.onwards_from
    return cut(graph, quantiser.integers[seam].name)


def derive(model: Model, precision: str, weight_limit: int, part: str) -> bytes:
    graph = with_fused_attention(folded(model))
    if precision == "fp16":
        graph = in_fp16(graph)
    if precision == "int8":
        graph = in_int8(graph, model, weight_limit, part)
    return (graph if part == "transformer" else thresholded(graph)).SerializeToString()
