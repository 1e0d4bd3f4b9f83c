"""The GPU's paths, with a made-up driver. The last test needs a real one."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from made import assert_finds, assert_refused, run
from real import SHARED

import geoslide
from geoslide import GeoslideError
from geoslide.engine.examiner import session_for
from geoslide.models import devices
from geoslide.models import session as sessions
from geoslide.models.builder import Builder
from geoslide.models.graphs import WIDE_REDUCTIONS, cpu_session, folded, thresholded
from geoslide.models.model import SHIPPED, load_model
from geoslide.models.session import Session

without_gpu = pytest.mark.skipif(devices.gpu_count() > 0, reason="a GPU works here")


@without_gpu
def test_cuda_without_a_driver_is_an_error(scene):
    assert_refused(run("detect", scene, "-o", "out.gpkg", "--device", "cuda"), "driver", "[gpu]")


@without_gpu
def test_a_driver_without_the_libraries_is_named(scene, monkeypatch):
    monkeypatch.setattr(devices, "gpu_count", lambda: 1)
    monkeypatch.setattr(devices, "ask", lambda *_: 0)
    session_for.cache_clear()
    assert_refused(run("detect", scene, "-o", "out.gpkg", "--device", "cuda"), "[gpu]")
    assert_refused(run("detect", scene, "-o", "out.gpkg", "--device", "cuda:3"), "no GPU 3")
    result = run("detect", scene, "-o", "out.gpkg")
    assert "[gpu]" in result.stderr
    assert "on the CPU" in result.stderr


@pytest.mark.parametrize(
    ("driver", "card", "words"), [(12040, (8, 6), "driver 580"), (13000, (6, 1), "sm_61"), (13000, (10, 0), "sm_100")]
)
@without_gpu
def test_an_old_driver_and_an_unsupported_card_are_named(scene, monkeypatch, driver, card, words):
    answers = {(): driver, (devices.CAPABILITY_MAJOR, 0): card[0], (devices.CAPABILITY_MINOR, 0): card[1]}
    monkeypatch.setattr(devices, "gpu_count", lambda: 1)
    monkeypatch.setattr(devices, "ask", lambda question, *arguments: answers[arguments])
    assert_refused(run("detect", scene, "-o", "out.gpkg", "--device", "cuda", "--model", "yolox-pro-nano"), words)


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_the_fp16_graph_sums_in_float_and_has_unique_names(name):
    graph = onnx.load_from_string(sessions.runnable(load_model(name), "fp16")).graph
    assert len({node.name for node in graph.node}) == len(graph.node)
    outputs = [output for node in graph.node for output in node.output]
    assert len(set(outputs)) == len(outputs)
    producer = {node.output[0]: node for node in graph.node}
    casts = [producer[node.input[0]] for node in graph.node if node.op_type in WIDE_REDUCTIONS]
    assert {(node.op_type, node.attribute[0].i) for node in casts} == {("Cast", onnx.TensorProto.FLOAT)}


@pytest.mark.slow
def test_the_start_up_check_sees_a_sum_that_overflows_in_fp16():
    model = load_model("lp-yolo")
    session = Session(model, "cpu", "fp16")
    session.check(model)
    add = Builder(folded(model))
    nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in add.graph.node]
    del add.graph.node[:]
    for node in nodes:
        if node.op_type != "ReduceMean":
            add.graph.node.append(node)
            continue
        axes = np.array(onnx.helper.get_node_attr_value(node, "axes"))
        total = add("ReduceSum", node.input[0], axes)
        total = add(
            "Where", add("Greater", add("Abs", total), np.float32(65504)), add("Mul", total, np.float32(np.inf)), total
        )
        count = add("Cast", add("ReduceProd", add("Gather", add("Shape", node.input[0]), axes)), to=1)
        add("Div", total, count, output=node.output[0])
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session.session = cpu_session(thresholded(add.model), options)
    with pytest.raises(RuntimeError, match="differ"):
        session.check(model)


@pytest.fixture(scope="module")
def stub_cuda(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stub")
    if subprocess.run([sys.executable, SHARED / "tools/stub_cuda.py", folder], capture_output=True).returncode:
        pytest.skip("needs the shared tools, gcc and CUDA's headers")

    def start(*arguments, **settings):
        script = [sys.executable, Path(__file__).with_name("on_stub.py"), *arguments]
        environment = os.environ | settings | {"LD_LIBRARY_PATH": str(folder)}
        return subprocess.run(script, env=environment, capture_output=True, text=True)

    return start


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_the_real_cuda_provider_runs_each_model_with_few_copies_and_flat_memory(stub_cuda, name):
    done = stub_cuda(name, "unchecked")
    assert done.returncode == 0, done.stderr
    facts = json.loads(done.stdout)
    assert facts.pop("megabytes") < 1000
    assert facts.pop("twin") == 160
    assert facts == {"device": "GPU 0 (CUDA) in fp16", "growth": 0, "copies": [2, 5], "waits": 2, "pinned_once": True}


def test_bound_inputs_and_outputs_give_the_same_candidates(rgb):
    session = Session(load_model("yolox-pro-nano"), "cpu")
    tiles = [rgb[:160, :320], rgb[160:320, :320]]
    expected = session.run(tiles, 0.3)
    session.on_gpu = True
    session.batch_pixels = 2 * 160 * 320
    session.buffers = [SimpleNamespace(shaped=lambda shape: np.empty(shape, np.uint8))]
    for one, bound in zip(expected, session.run(tiles, 0.3), strict=True):
        assert len(one.boxes)
        np.testing.assert_allclose(one.boxes, bound.boxes, atol=0.01)
        np.testing.assert_allclose(one.outline, bound.outline, atol=0.1)


@pytest.mark.slow
def test_the_real_cuda_providers_faults_are_named(stub_cuda):
    assert "driver 580" in stub_cuda("yolox-pro-nano", "checked", STUB_OLD_DRIVER="1").stderr
    assert "differ from the CPU's" in stub_cuda("yolox-pro-nano", "checked").stderr


def test_a_batch_too_large_for_the_device_is_made_smaller(rgb, monkeypatch):
    session = Session(load_model("yolox-pro-nano"), "cpu")
    real = ort.InferenceSession.run
    room = 2
    tiles = [rgb[:160, k * 96 : k * 96 + 160] for k in range(6)]
    alone = session.run(tiles, 0.3)

    def small_device(self, names, inputs):
        if len(inputs["tiles"]) > room:
            raise RuntimeError("Failed to allocate memory for requested buffer of size 1")
        return real(self, names, inputs)

    monkeypatch.setattr(ort.InferenceSession, "run", small_device)
    session.batch_pixels = 5 * 160**2
    for one, batched in zip(alone, session.run(tiles, 0.3), strict=True):
        np.testing.assert_allclose(one.boxes, batched.boxes, atol=0.01)
    assert session.batch_pixels == 2 * 160**2
    room = 0
    with pytest.raises(GeoslideError, match="--tile"):
        session.run(tiles, 0.3)


def test_a_cpu_that_saturates_gets_seven_bit_weights(monkeypatch):
    monkeypatch.setattr(sessions, "int8_saturates", lambda: True)
    weights = onnx.load_from_string(sessions.runnable(load_model("default"), "int8")).graph.initializer
    arrays = [onnx.numpy_helper.to_array(weight) for weight in weights]
    assert max(np.abs(array).max() for array in arrays if array.dtype == np.int8) == 63


@pytest.mark.skipif(not devices.gpu_count(), reason="needs a GPU")
def test_cuda_finds_the_scars(scene, scars):
    assert_finds(geoslide.detect(scene, device="cuda", tile=256), scars)
