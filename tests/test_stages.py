"""The network is kept busy, and is given no work twice."""

import threading

import cv2
import numpy as np
import onnxruntime as ort
import pytest
from made import drawn, in_pixels, marked, save

import geoslide
from geoslide.engine.detector import Detector
from geoslide.models.model import load_model
from geoslide.models.session import Session, runnable
from geoslide.rasters import gdal


def test_the_network_goes_on_to_the_next_block_while_a_tile_is_traced(stand_in, monkeypatch):
    looked_further = threading.Event()
    run = Session.run
    result = Detector.result

    def counted(self, tiles, threshold):
        found = run(self, tiles, threshold)
        if len(stand_in) >= 3:
            looked_further.set()
        return found

    def waiting(self, *arguments):
        assert looked_further.wait(30)
        return result(self, *arguments)

    monkeypatch.setattr(Session, "run", counted)
    monkeypatch.setattr(Detector, "result", waiting)
    path = save("tall.tif", marked(100, 7000, (20, 6000, 60, 6040)))
    assert in_pixels(geoslide.detect(path, model="yolox-pro-nano")) == [[20, 6000, 60, 6040]]


@pytest.mark.parametrize(("size", "shape"), [((1500, 700), (3, 512, 512, 3)), ((300, 200), (1, 256, 512, 3))])
def test_a_gpu_gets_one_shape_for_a_whole_scene(stand_in, monkeypatch, size, shape):
    pixels = marked(*size, (100, 100, 140, 160), (size[0] - 40, 100, size[0], 140))
    pixels[:64, :400] = 0
    options = {"model": "yolox-pro-nano", "device": "cpu", "tile": 500}
    expected = in_pixels(geoslide.detect(save("a.tif", pixels), **options))
    session = Session(load_model("yolox-pro-nano"), "cpu")
    session.on_gpu = True
    session.batch_pixels = 3 * 512**2
    shapes = set()
    run = Session.run
    monkeypatch.setattr("geoslide.engine.examiner.session_for", lambda *_: session)
    monkeypatch.setattr(Session, "run", lambda *given: shapes.add(np.shape(given[1])) or run(*given))
    assert in_pixels(geoslide.detect("a.tif", **options)) == expected
    assert len(expected) == 2
    assert shapes == {shape}


@pytest.mark.slow
def test_the_transformer_sees_each_window_once_and_empty_ones_not_again(monkeypatch):
    rgb = drawn(2800, 768)[0].copy()
    rgb[384:, 384:1920] = 0
    windows = []
    run = ort.InferenceSession.run

    def noted(self, names, inputs):
        if list(inputs) == ["tiles"]:
            windows.append(inputs["tiles"].shape)
        return run(self, names, inputs)

    monkeypatch.setattr(ort.InferenceSession, "run", noted)
    geoslide.detect(save("a.tif", rgb), device="cpu")
    assert windows == [(1, 384, 384, 3)] * (8 * 2 - 3)
    geoslide.detect(save("b.tif", rgb[:384, :384]), device="cpu")
    assert len(windows) == 14  # nothing is held from one call to the next


@pytest.mark.slow
def test_the_transformer_apart_gives_what_the_whole_graph_does(rgb):
    model = load_model("default")
    tile = np.ascontiguousarray(rgb[:416, :608])
    apart = Session(model, "cpu", "int8").run([tile], 0.2)[0].outline
    whole = ort.InferenceSession(runnable(model, "int8"), providers=["CPUExecutionProvider"])
    steps = whole.run(None, {"tiles": tile[None], "threshold": np.array(0.2, np.float32)})[3][0, 0]
    assert ((apart > 0) & (steps > 0)).sum() > 0.95 * ((apart > 0) | (steps > 0)).sum() > 100


def test_a_preview_decodes_nothing_again_unless_the_run_was_resumed(stand_in, monkeypatch):
    pixels = marked(900, 7000, (300, 5000, 600, 5400))
    pixels[:3000, :400] = 0
    path = save("tall.tif", pixels, tiled=True)
    decoded = []
    read = gdal.read
    monkeypatch.setattr(gdal, "read", lambda *arguments: decoded.append(1) or read(*arguments))
    geoslide.detect(path)
    plain = len(decoded)
    geoslide.detect(path, preview="gathered.png")
    assert len(decoded) == 2 * plain

    def cancel(status, share):
        if share:
            raise geoslide.Cancelled

    with pytest.raises(geoslide.Cancelled):
        geoslide.detect(path, "out.gpkg", progress=cancel)
    geoslide.detect(path, "out.gpkg", preview="read.png")
    assert cv2.absdiff(cv2.imread("gathered.png"), cv2.imread("read.png")).mean() < 0.5
