"""The GPU's paths, with a made-up driver. The last test needs a real one."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from made import assert_finds, assert_refused, run

import geoslide
from geoslide import GeoslideError
from geoslide.inference import cache, devices
from geoslide.inference.model import load_model
from geoslide.inference.session import Session
from geoslide.worker import session_for

without_gpu = pytest.mark.skipif(devices.gpu_count() > 0, reason="a GPU works here")


@without_gpu
def test_cuda_without_a_driver_is_an_error(scene):
    assert_refused(run("detect", scene, "-o", "out.gpkg", "--device", "cuda"), "driver", "[gpu]")


@without_gpu
def test_a_driver_without_the_libraries_is_named(scene, monkeypatch):
    monkeypatch.setattr(devices, "gpu_count", lambda: 1)
    session_for.cache_clear()
    assert_refused(run("detect", scene, "-o", "out.gpkg", "--device", "cuda"), "[gpu]")
    assert_refused(run("detect", scene, "-o", "out.gpkg", "--device", "cuda:3"), "no GPU 3")
    result = run("detect", scene, "-o", "out.gpkg")
    assert "[gpu]" in result.stderr
    assert "on the CPU" in result.stderr


def test_a_batch_too_large_for_the_device_is_made_smaller(rgb, monkeypatch):
    session, real, room = Session(load_model("yolox-pro-nano"), "cpu"), ort.InferenceSession.run, 2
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
    monkeypatch.setattr(cache, "int8_saturates", lambda: True)
    weights = onnx.load_from_string(cache.runnable(load_model("default"), "int8")).graph.initializer
    arrays = [onnx.numpy_helper.to_array(weight) for weight in weights]
    assert max(np.abs(array).max() for array in arrays if array.dtype == np.int8) == 63


@pytest.mark.skipif(not devices.gpu_count(), reason="needs a GPU")
def test_cuda_finds_the_scars(scene, scars):
    assert_finds(geoslide.detect(scene, device="cuda", tile=256), scars)
