import itertools
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
import shapely
import torch
from affine import Affine
from made import TRANSFORM, marked, on_map, save

from geoslide.common.options import ReadOptions
from geoslide.datasets import load_examples
from geoslide.geometry import geodesy
from geoslide.geometry.scale import Scale
from geoslide.models.model import load_model
from geoslide.training import finishing
from geoslide.training.feeding import drawn_apart
from geoslide.training.recipes import RECIPES
from geoslide.training.sampler import Sampler
from geoslide.training.split import split
from geoslide.training.targets import outline_targets

PLAIN = replace(RECIPES["default"], colour=0, worlds=0, side=256)


def examples_of(path, shapes, aoi=None):
    return load_examples([path], ReadOptions(), Scale(), on_map(shapes), aoi and on_map([aoi]))


def sampler(examples, recipe=PLAIN, mistakes=()):
    return Sampler(examples, ["landslide"], recipe, 0, np.reshape(mistakes, (-1, 3)))


@pytest.mark.parametrize("side", [200, 900])  # mirrored, and not
@pytest.mark.parametrize("paste", [0, 1])
def test_labels_follow_the_pixels(side, paste):
    boxes = [(x, y, x + 40, y + 24) for x in range(30, side - 60, 90) for y in range(30, side - 60, 90)]
    examples = examples_of(
        save("a.tif", marked(side, side, *boxes)), [shapely.box(*box).segmentize(20) for box in boxes]
    )
    batch = sampler(examples, replace(PLAIN, paste=paste))[0, 16]
    red = (batch.images[..., 0].int() - batch.images[..., 1] > 110).float()
    assert (torch.nn.functional.avg_pool2d(red, 4) - batch.outline).abs().sum() < 0.12 * batch.outline.sum()
    shares = [
        red[k, y0:y1, x0:x1].mean()
        for k in range(16)
        for x0, y0, x1, y1 in batch.boxes[k][batch.classes[k] == 0].round().int().tolist()
    ]
    assert np.median(shares) > 0.8


def test_ground_outside_the_mapped_area_is_never_shown():
    examples = examples_of(
        save("a.tif", marked(1200, 600, (620, 0, 1200, 600))),
        [shapely.box(500, 50, 580, 99)],
        shapely.box(0, 0, 600, 600),
    )
    assert (sampler(examples)[0, 16].images[..., 0].int() - sampler(examples)[0, 16].images[..., 1]).max() < 50


def test_the_places_where_the_model_was_wrong_are_sampled_more(stand_in):
    scene = save("a.tif", marked(3000, 3000, (100, 100, 160, 160), (2500, 2500, 2600, 2600)))
    examples = examples_of(scene, [shapely.box(100, 100, 160, 160), shapely.box(1000, 1000, 1060, 1060)])
    mistakes = finishing.mistakes(load_model("default"), examples, "cpu", 0)
    assert mistakes.round().tolist() == [[0, 2550, 2550], [0, 1030, 1030]]

    def false_alarm_pixels(batch):
        return (
            (batch.images[:, 2::4, 2::4, 0].int() - batch.images[:, 2::4, 2::4, 1] > 110) & (batch.weight > 0)
        ).sum()

    assert false_alarm_pixels(sampler(examples, mistakes=mistakes)[0, 32]) > 5 * false_alarm_pixels(
        sampler(examples)[0, 32]
    )


def test_validation_shares_no_ground_with_training_even_across_scenes():
    shapes = [shapely.box(x, 100, x + 30, 130) for x in range(20, 1400, 50)]
    paths = [save(f"{k}.tif", marked(1000, 400), TRANSFORM @ Affine.translation(450 * k, 0)) for k in range(2)]
    sides = split(load_examples(paths, ReadOptions(), Scale(), on_map(shapes)))
    training, validation = (
        shapely.union_all([geodesy.placed(e.ground, e.scene.grid.transform) for e in side]) for side in sides
    )
    assert training.intersection(validation).area < 1
    assert 0.1 < validation.area / training.union(validation).area < 0.35


def test_the_line_between_touching_landslides_weighs_more():
    shapes = np.array([shapely.box(8, 8, 32, 56), shapely.box(32, 8, 56, 56)])
    share, weight = outline_targets(shapes, np.array([True, True]), 64, 4)
    assert (share[8, 4], weight[8, 4], weight[8, 1]) == (1, 1, 1)
    assert share[8, 7] < 0.6
    assert weight[8, 7] > 2.5


@pytest.mark.slow
def test_another_process_draws_the_same_batches(scene, scars):
    drawing = sampler(examples_of(scene, scars))
    here = drawing[3, 2]
    with drawn_apart(drawing, ((k, 2) for k in itertools.count(3)), 1, pin=False) as drawn:
        there = next(drawn)
    assert all(map(torch.equal, here, there))


def test_a_single_photo_is_cut_too():
    truth = gpd.GeoSeries([shapely.box(x, -130, x + 20, -100) for x in range(10, 290, 30)])
    (training,), (validation,) = split(
        load_examples([save("a.png", marked(320, 200), None, None, driver="PNG")], ReadOptions(), Scale(), truth)
    )
    assert training.ground.area + validation.ground.area == pytest.approx(320 * 200)
