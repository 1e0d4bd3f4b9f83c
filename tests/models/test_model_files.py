import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import torch
from made import assert_refused, drawn, run
from real import SHARED, needs_data
from safetensors.torch import load_file

from geoslide.models.graphs import cpu_session
from geoslide.models.model import SHIPPED, Card, Model, load_model, read_model
from geoslide.models.session import Session
from geoslide.networks.convert import OnTiles, build, to_model, to_network, weights_of


def assert_agree(model, net, height, width):
    tiles = np.stack([drawn(640, 480, seed)[0][:height, :width] for seed in (0, 1)])
    with torch.no_grad():
        expected = OnTiles(net)(torch.from_numpy(tiles))
    for ours, theirs, tolerance in zip(
        cpu_session(model.proto).run(None, {"tiles": tiles}), expected, (0.05, 1e-3, 5e-3)
    ):
        np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=1e-3)


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.parametrize("size", [(32, 32), (160, 96), (480, 640)])
@pytest.mark.slow
def test_onnx_agrees_with_torch(name, size):
    assert_agree(load_model(name), to_network(load_model(name)), *size)


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize("name", ["yolox-pro-s", "yolox-pro-nano", "lp-yolo"])
def test_a_checkpoints_weights_come_back_unchanged(name):
    original = load_file(SHARED / f"baseline/weights/{name}.safetensors")
    stored = weights_of(to_model(original, Card(name), name))
    assert set(stored) == {key for key in original if "num_batches" not in key}
    assert all(torch.equal(values, original[key]) for key, values in stored.items())


@pytest.mark.parametrize(
    ("name", "millions"),
    [
        ("yolox-pro-nano", 0.9),
        ("yolox-pro-tiny", 5.06),
        ("yolox-pro-s", 9),
        ("yolox-pro-m", 25.3),
        ("yolox-pro-l", 54.2),
        ("lp-yolo", 4.34),
    ],
)
@pytest.mark.slow
def test_the_networks_have_the_papers_sizes(name, millions):
    assert sum(p.numel() for p in build(Card(name)).parameters()) / 1e6 == pytest.approx(millions, rel=0.02)


@pytest.mark.parametrize(
    ("attention", "place"), [("se", "dark2"), ("cbam", "dark3-5"), ("ca", "neck"), ("none", "dark2")]
)
@pytest.mark.slow
def test_any_attention_survives_a_round_trip(attention, place):
    card = Card("yolox-pro-nano", ["earth slide", "rock slide"], attention, place)
    net = build(card).half().float().eval()
    to_model(net.state_dict(), card, "mine").save(Path("mine.onnx"))
    model = load_model("mine.onnx")
    onnx.checker.check_model(model.proto)
    assert model.card == card
    assert_agree(model, net, 96, 128)
    assert all(torch.equal(values, net.state_dict()[key]) for key, values in to_network(model).state_dict().items())


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 0.002), ("int8", 0.04)])
@pytest.mark.slow
def test_derived_graphs_agree_with_fp32(name, precision, tolerance, rgb):
    exact, derived = (Session(load_model(name), "cpu", kind).run([rgb], 0)[0] for kind in ("fp32", precision))
    likely = exact.scores > 0.3
    assert np.abs(exact.scores - derived.scores)[likely].mean() < tolerance
    assert np.abs(exact.boxes - derived.boxes)[likely].mean() < 40 * tolerance
    assert ((exact.outline > 0) == (derived.outline > 0)).mean() > 0.99


def test_bad_model_files_are_named(scene):
    Path("junk.onnx").write_bytes(b"not a model")
    proto = load_model("yolox-pro-nano").proto
    onnx.helper.set_model_props(proto, {"geoslide": json.dumps({"format": 99})})
    onnx.save(proto, "future.onnx")
    for name, words in (("junk.onnx", "not a geoslide model"), ("future.onnx", "newer"), ("yolo", "yolox-pro-s")):
        assert_refused(run("detect", scene, "-o", "out.gpkg", "--model", name), words)


@pytest.mark.slow
def test_the_deepness_export_keeps_its_contract():
    assert run("export", "default", "-o", "deepness.onnx", "--for", "deepness").exit_code == 0
    session = ort.InferenceSession("deepness.onnx", providers=["CPUExecutionProvider"])
    rgb, scars = drawn(640, 640)
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert (
        metadata.items()
        >= {
            "model_type": "Detector",
            "class_names": {"0": "landslide"},
            "resolution": 150,
            "tile_size": 640,
            "det_type": "YOLO_v9",
        }.items()
    )
    ((only,),) = [session.get_inputs()]
    assert only.shape == [1, 3, 640, 640]
    (output,) = session.run(None, {only.name: rgb.transpose(2, 0, 1)[None] / np.float32(255)})
    assert list(output.shape) == session.get_outputs()[0].shape == [1, 5, 8400]
    found = output[0].T[output[0, 4] > metadata["det_conf"], :4]
    for x0, y0, x1, y1 in (scar.bounds for scar in scars):
        assert np.abs(found - ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0)).max(1).min() < 10


@pytest.mark.slow
@pytest.mark.skipif("DEEPNESS_PYTHON" not in os.environ, reason="needs a Python with ONNX Runtime 1.17; see .ci/run")
@pytest.mark.parametrize("name", SHIPPED)
def test_the_deepness_export_runs_on_its_runtime(name):
    run("export", name, "-o", "deepness.onnx", "--for", "deepness")
    code = (
        "import numpy, onnxruntime as ort; session = ort.InferenceSession('deepness.onnx'); "
        "print(ort.__version__[:4], session.run(None, {'images': numpy.zeros((1, 3, 640, 640), 'f4')})[0].shape)"
    )
    assert subprocess.check_output([os.environ["DEEPNESS_PYTHON"], "-c", code], text=True) == "1.17 (1, 5, 8400)\n"


@pytest.mark.parametrize("keep", [0, 3, 100])
def test_a_truncated_cache_is_made_again(rgb, tmp_path, monkeypatch, keep):
    def outline():
        read_model.cache_clear()
        return Session(load_model("yolox-pro-nano"), "cpu").run([rgb[:64, :64]], 0.5)[0].outline

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = outline()
    for file in (files := list(Path("geoslide").iterdir())):
        os.truncate(file, keep)
    assert len(files) == 3
    assert np.array_equal(outline(), expected)


def test_int8_ranges_that_do_not_fit_the_graph_are_named(scene):
    model = load_model("yolox-pro-nano")
    renamed = {f"other {name}": ends for name, ends in model.card.ranges.items()}
    Model("odd", replace(model.card, ranges=renamed), model.graph).save(Path("odd.onnx"))
    assert_refused(run("detect", scene, "-o", "out.gpkg", "--model", "odd.onnx"), "--precision fp32")
