from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import geopandas as gpd
import numpy as np
import pytest
import shapely
import torch
from affine import Affine
from made import CRS, TRANSFORM, assert_refused, drawn, on_map, run, save
from transformers import Dinov2Config, Dinov2Model

import geoslide
from geoslide.geometry import geodesy
from geoslide.models.model import load_model
from geoslide.networks.convert import weights_of
from geoslide.networks.dino import Dino, normalised
from geoslide.training import finishing, loop, recipes
from geoslide.training.learner import Learner

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    real = recipes.recipe_for
    monkeypatch.setattr(recipes, "recipe_for", lambda *arguments: replace(real(*arguments), side=128))
    monkeypatch.setattr(loop, "SNAPSHOTS", 2)
    monkeypatch.setattr(finishing, "CHIPS", 8)


@pytest.fixture
def labelled(scene, scars):
    on_map(scars).to_file("scene.gpkg")
    return scene


def changed(path, start, prefix):
    new = weights_of(load_model(path))
    old = weights_of(load_model(start))
    return any(not torch.equal(new[key], old[key]) for key in old if key.startswith(prefix))


@pytest.fixture
def last_snapshot(monkeypatch):
    monkeypatch.setattr(finishing, "judge", lambda *_, **__: {"AP50": 0.5, "AP": 0.5, "F1": 0.5})


@pytest.mark.parametrize("arch", ["yolox-pro-nano", "lp-yolo"])
def test_each_family_learns_made_images_from_nothing(labelled, arch):
    geoslide.train(labelled, "mine.onnx", arch=arch, teacher="none", epochs=110, val=labelled)
    rgb, scars = drawn(640, 480, seed=9)
    scores = geoslide.evaluate(save("unseen.tif", rgb), truth=on_map(scars), model="mine.onnx")
    assert scores["AP50"] > 0.7
    assert scores["outline_IoU"] > 0.5
    assert Path("mine.curves.png").exists()


def test_fine_tuning_on_boxes_learns_classes_and_leaves_the_outline_head(rgb, scars, monkeypatch):
    # The classes differ in colour, which the model has learnt to disregard. So it gets true colours, and a high rate.
    monkeypatch.setitem(recipes.RECIPES, "default", replace(recipes.DEFAULT, colour=0, worlds=0))
    monkeypatch.setitem(recipes.PACES, "yolox-pro-nano", recipes.Pace(rate=0.04))
    for scar in scars[::2]:
        x0, y0, x1, y1 = map(int, scar.bounds)
        rgb[y0:y1, x0:x1][rgb[y0:y1, x0:x1, 0] > 110] = 170, 90, 60
    scene = save("scene.tif", rgb)
    on_map(shapely.envelope(scars), **{"class": ["earth slide", "rock slide"] * 6}).to_crs(4326).to_file(
        "scene.geojson"
    )
    result = run("train", scene, "-o", "mine.onnx", "--from", "yolox-pro-nano", "--epochs", 110, "--val", scene)
    assert "best so far" in result.stderr
    assert changed("mine.onnx", "yolox-pro-nano", "dark2")
    assert not changed("mine.onnx", "yolox-pro-nano", "outline")
    assert set(geoslide.detect(scene, model="mine.onnx")["class"]) == {"earth slide", "rock slide"}
    assert geoslide.evaluate(scene, model="mine.onnx")["F1"] > 0.75


def test_a_model_trained_anew_on_boxes_has_no_outlines(scene, scars, last_snapshot):
    geoslide.train(
        scene,
        "mine.onnx",
        truth=on_map(shapely.envelope(scars)),
        arch="yolox-pro-nano",
        attention="cbam",
        teacher="none",
        epochs=1,
    )
    found = geoslide.detect(scene, model="mine.onnx", confidence=1e-4, geometry="outline")
    assert len(found)
    assert found["area_m2"].isna().all()


def test_an_interrupted_run_carries_on_to_the_same_model(labelled, monkeypatch, last_snapshot):
    command = ("train", labelled, "--from", "yolox-pro-nano", "--epochs", 4, "--seed", 3, "-o")
    step = Learner.step
    steps = []
    run(*command, "whole.onnx")

    def interrupted(*arguments):
        steps.append(1)
        if len(steps) == 7:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(Learner, "step", interrupted)
    assert_refused(run(*command, "mine.onnx"), "Interrupted")
    assert not Path("mine.onnx").exists()
    assert_refused(run(*command, "mine.onnx", "--batch", 4), "other data or settings")
    assert "Carrying on" in run(*command, "mine.onnx").stderr
    assert not changed("mine.onnx", "whole.onnx", "")
    assert not Path("mine.onnx.checkpoint").exists()


def test_the_papers_recipe_freezes_the_backbone_then_thaws_it(labelled, monkeypatch, last_snapshot):
    step = Learner.step
    stages = []

    def watched(self, batch, *arguments):
        before = self.net.focus[1][0].weight.clone()
        values = step(self, batch, *arguments)
        stages.append((len(batch.images), not torch.equal(before, self.net.focus[1][0].weight)))
        return values

    monkeypatch.setattr(Learner, "step", watched)
    geoslide.train(labelled, "mine.onnx", from_="yolox-pro-nano", recipe="yolox-pro", epochs=6)
    assert list(dict.fromkeys(stages)) == [(32, False), (16, True)]


def test_the_distillation_recipe_learns_from_both_kinds_of_teacher(labelled, monkeypatch, last_snapshot):
    Dinov2Model(
        Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, patch_size=14)
    ).save_pretrained("dino")
    step = Learner.step
    taught = []
    monkeypatch.setattr(Learner, "step", lambda *arguments: taught.append(values := step(*arguments)) or values)
    geoslide.train(
        labelled, "mine.onnx", arch="yolox-pro-tiny", recipe="distil", teacher="dino,yolox-pro-nano,lp-yolo", epochs=16
    )
    assert torch.stack(taught)[-5:, 3].mean() < 0.85 * torch.stack(taught)[:5, 3].mean()
    assert load_model("mine.onnx").card.architecture == "yolox-pro-tiny"


def test_bad_requests(labelled):
    assert_refused(
        run("train", labelled, "-o", "m.onnx", "--from", "default", "--arch", "lp-yolo"), "not both", status=2
    )
    assert_refused(run("train", labelled, "-o", "m.onnx", "--hold-out", "mars"), "mars")
    assert_refused(run("train", labelled, "-o", "m.pt"), ".onnx")


@pytest.mark.parametrize(
    ("pixel", "resolution", "working"),
    [(0.5, "native", 0.5), (10, "native", 10), (30, "native", 30), (3, 1, 1), (3, None, 3)],
)
def test_a_model_runs_at_the_scale_that_it_learnt(rgb, scars, last_snapshot, pixel, resolution, working):
    transform = TRANSFORM @ Affine.scale(pixel / 1.5)
    scene = save("scene.tif", rgb[:160, :320], transform)
    gpd.GeoSeries(geodesy.placed(np.array(scars[:2]), transform), crs=CRS).to_file("scene.gpkg")
    geoslide.train(scene, "mine.onnx", from_="yolox-pro-nano", resolution=resolution, epochs=1, val=scene)
    larger = save("larger.tif", rgb, transform)
    assert geoslide.detect(larger, model="mine.onnx").attrs["resolution_m"] == pytest.approx(working, rel=0.02)


def test_a_slow_first_step_is_not_progress(labelled, monkeypatch, last_snapshot):
    clock = [0.0]
    rates = []

    def step(self, batch, rate, memory):
        clock[0] += 1 if rates else 1000
        rates.append(rate)
        return torch.zeros(4)

    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: 1 + clock[0]))
    monkeypatch.setattr(Learner, "step", step)
    geoslide.train(labelled, "mine.onnx", from_="yolox-pro-nano", minutes=1)
    assert len(rates) == 61
    assert rates[1] < 0.05 * max(rates)


def test_an_unusable_gpu_and_a_full_one_are_named(labelled, monkeypatch, last_snapshot):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 99)
    command = ("train", labelled, "-o", "m.onnx", "--from", "yolox-pro-nano", "--epochs", 1)
    assert_refused(run(*command, "--device", "cuda:98"), "cannot use GPU 98")
    monkeypatch.setattr(Learner, "step", full)
    result = run(*command)
    assert torch.cuda.is_available() or "training runs on the CPU" in result.stderr
    assert_refused(result, "out of memory", "--batch")


def test_a_new_dino_network_starts_from_dinov2s_own_layers():
    source = Dinov2Model(
        Dinov2Config(hidden_size=384, num_hidden_layers=6, num_attention_heads=6, layerscale_value=0.3)
    )
    net = Dino()
    net.copy_from(source.eval())
    window = torch.rand(1, 3, 384, 384, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        reduced = torch.nn.functional.interpolate(normalised(window), size=336, mode="bilinear")
        expected = source(reduced).last_hidden_state[:, 1:]
        assert torch.allclose(net.of_windows(window)[..., -384:], expected, atol=0.02)
