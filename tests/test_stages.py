"""The network is kept busy, and is given no work twice."""

import threading
from pathlib import Path

import cv2
import numpy as np
import onnxruntime as ort
import pytest
import rasterio
from affine import Affine
from made import CRS, TRANSFORM, drawn, in_pixels, marked, save

import geoslide
from geoslide.engine.cluster import shares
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
        if "cells" in inputs:
            windows.append(len(inputs["cells"]))
        return run(self, names, inputs)

    monkeypatch.setattr(ort.InferenceSession, "run", noted)
    geoslide.detect(save("a.tif", rgb), device="cpu")
    assert sorted(windows) == [24 * 8] * 2 + [24 * 24] * (7 * 2 - 3)
    geoslide.detect(save("b.tif", rgb[:384, :384]), device="cpu")
    assert len(windows) == 14  # nothing is held from one call to the next


@pytest.mark.slow
def test_the_transformer_apart_gives_what_the_whole_graph_does():
    model = load_model("default")
    tile = drawn(768, 384)[0]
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


@pytest.mark.slow
def test_a_window_at_the_edge_shows_what_a_padded_one_does(rgb):
    session = Session(load_model("default"), "cpu", "int8")
    tile = rgb[:480, :608]
    cut = session.run([tile], 0.2)[0].outline > 0
    padded = session.run([np.pad(tile, ((0, 288), (0, 160), (0, 0)))], 0.2)[0].outline[:120, :152] > 0
    assert (cut & padded).sum() > 0.8 * (cut | padded).sum() > 100


@pytest.mark.parametrize("layout", [{"tiled": True, "blockxsize": 512, "blockysize": 512}, {"tiled": False}])
def test_what_the_sample_decoded_is_not_decoded_again(stand_in, monkeypatch, layout):
    times = np.zeros((2100, 2500), int)
    read = gdal.read

    def counted(dataset, bands, window):
        assert window.x0 % dataset.block_shapes[0][1] == 0  # or a strip would be decoded for each part of it
        times[window.y0 : window.y1, window.x0 : window.x1] += 1
        return read(dataset, bands, window)

    profile = {"width": 2500, "height": 2100, "count": 3, "dtype": "uint8", "crs": CRS, "transform": TRANSFORM}
    with rasterio.open("a.tif", "w", **profile, **layout) as raster:
        raster.write(marked(2500, 2100, (500, 500, 540, 560), (2000, 1000, 2060, 1040)).transpose(2, 0, 1))
    monkeypatch.setattr(gdal, "read", counted)
    monkeypatch.setattr("geoslide.engine.examiner.core_count", lambda: 1)
    found = geoslide.detect("a.tif", model="yolox-pro-nano")
    assert sorted(in_pixels(found)) == [[500, 500, 540, 560], [2000, 1000, 2060, 1040]]
    assert (times == 1).all()


@pytest.mark.slow
def test_sizes_taken_while_tracing_are_those_of_the_merged_outlines():
    rgb = drawn(1200, 900)[0]
    Path("in").mkdir()
    for left in (0, 500):
        out_of_register = TRANSFORM @ Affine.translation(left * 1.0025, 0)
        save(f"in/{left}.tif", rgb[:, left : left + 700], transform=out_of_register)
    found = geoslide.survey("in", "all.gpkg", model="yolox-pro-nano", geometry="outline", tile=160, confidence=0.02)
    found = found.dropna(subset="area_m2")
    assert len(found) > 20
    assert found["area_m2"].tolist() == pytest.approx(found.area.tolist(), rel=0.002, abs=0.1)


@pytest.mark.parametrize(("size", "graphs"), [((1100, 600), 3), ((300, 200), 6)])
def test_each_of_a_gpus_graphs_keeps_one_shape_in_thorough_mode(stand_in, monkeypatch, size, graphs):
    session = Session(load_model("yolox-pro-nano"), "cpu")
    vars(session).update(on_gpu=True, twins={}, twinning=threading.Lock(), load=object)
    seen = set()
    run = Session.run
    monkeypatch.setattr("geoslide.engine.examiner.session_for", lambda *_: session)
    monkeypatch.setattr(Session, "run", lambda *given: seen.add((given[0].session, np.shape(given[1]))) or run(*given))
    path = save("a.tif", marked(*size, (100, 100, 140, 160)))
    assert len(geoslide.detect(path, model="yolox-pro-nano", tile=512, thorough=True)) == 1
    assert len(seen) == len(dict(seen)) == graphs


@pytest.mark.parametrize(
    ("count", "device", "expected"),
    [
        (None, "auto", [(4, 0.5)] * 4 + [(1, 1)]),
        (3, "auto", [(8, 1), (8, 1), (1, 1)]),
        (None, "cpu", [(8, 0), (8, 0), (1, 0), (4, 0)]),
    ],
)
def test_a_gpu_has_two_ray_actors_so_that_it_does_not_wait_between_blocks(count, device, expected):
    assert shares([{"CPU": 16, "GPU": 2}, {"CPU": 1, "GPU": 1}, {"CPU": 4}], count, device) == expected
