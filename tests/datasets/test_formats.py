import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from made import marked, on_map, save

from geoslide import GeoslideError
from geoslide.common.options import ReadOptions
from geoslide.datasets import load_examples
from geoslide.geometry.scale import Scale
from geoslide.training.recipes import recipe_for
from geoslide.training.sampler import Sampler

BOXES = [(20, 30, 80, 70), (120, 100, 160, 200)]
CLASSES = ["earth slide", "rock slide"]
ELLS = [shapely.box(*box).difference(shapely.box(*box[:2], box[0] + 20, box[1] + 20)) for box in BOXES]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())


def dataset(kind, outlines):
    """One labelled image and one without landslides."""
    shapes = ELLS if outlines else [shapely.box(*box) for box in BOXES]
    Path(kind, "images").mkdir(parents=True)
    save(f"{kind}/images/a.tif", marked(320, 240, *BOXES))
    save(f"{kind}/images/b.tif", marked(320, 240))
    points = [np.array(shape.exterior.coords[:-1]) for shape in shapes]
    if kind == "coco":
        entries = [
            {
                "id": k,
                "image_id": 1,
                "category_id": k + 7,
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "segmentation": [points[k].ravel().tolist()] * outlines,
            }
            for k, (x0, y0, x1, y1) in enumerate(BOXES)
        ]
        images = [
            {"id": k, "file_name": f"images\\{name}.tif", "width": 320, "height": 240} for k, name in enumerate("ab", 1)
        ]
        write(
            "coco/labels.json",
            "\ufeff"
            + json.dumps(
                {
                    "images": images,
                    "annotations": entries[::-1],
                    "categories": [{"id": k, "name": name} for k, name in enumerate(CLASSES, 7)],
                }
            ),
        )
    elif kind == "voc":
        entry = "<object><name>{}</name>"
        entry += "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
        write(
            "voc/Annotations/a.xml",
            f"<annotation>{''.join(entry.format(name, *box) for name, box in zip(CLASSES, BOXES))}</annotation>",
        )
    elif kind == "yolo":
        rows = [ring if outlines else np.array([ring.mean(0), np.ptp(ring, axis=0)]) for ring in points]
        write(
            "yolo/labels/a.txt",
            "".join(f"{k} {' '.join(map(str, (row / (320, 240)).ravel()))}\r\n" for k, row in enumerate(rows)) + "\r\n",
        )
        write("yolo/data.yaml", f"names: {CLASSES}")
    elif kind == "mask":
        mask = np.zeros((240, 320, 1), np.uint8)
        for value, (x0, y0, x1, y1) in enumerate(BOXES, 1):
            mask[y0:y1, x0:x1] = value
            mask[y0 : y0 + 20, x0 : x0 + 20] = 0
        write("mask/masks/classes.txt", "\n".join(CLASSES))
        save("mask/masks/a.png", mask, None, None, driver="PNG")
    else:
        layer = on_map(shapes, Class=CLASSES).to_crs(3857)
        layer.to_file(f"{kind}/images/a.{kind}")
        layer[:0].to_file(f"{kind}/images/b.{kind}")
    return kind


def load(*paths, **options):
    return load_examples(paths, ReadOptions(), Scale(), **options)


@pytest.mark.parametrize(
    ("outlines", "kinds"), [(False, ["coco", "voc", "yolo", "gpkg", "shp"]), (True, ["coco", "yolo", "mask", "gpkg"])]
)
def test_the_same_labels_give_the_same_samples(outlines, kinds):
    batches = []
    for kind in kinds:
        labelled, negative = examples = load(dataset(kind, outlines))
        assert np.allclose(shapely.bounds(labelled.shapes), BOXES, atol=1e-3)
        assert (labelled.classes.tolist(), labelled.outlined.tolist(), len(negative.shapes)) == (
            CLASSES,
            [outlines] * 2,
            0,
        )
        batches.append(
            Sampler(examples, CLASSES, recipe_for("default", "lp-yolo", True, False, None), 0, np.zeros((0, 3)))[0, 8]
        )
    for batch in batches[1:]:
        for ours, first in zip(batch, batches[0]):
            np.testing.assert_allclose(
                ours * 1.0, first * 1.0, atol=0.13 if ours.ndim == 3 and ours.shape[2] > 4 else 0.01
            )


def test_bad_labels_are_named(caplog):
    dataset("yolo", False)
    write("yolo/labels/a.txt", "0 0.5 0.5 0.2 0.2\n0 0.5 0.5 0 0.1\n1 3 3 0.1 0.1\n")
    assert len(load("yolo")[0].shapes) == 1
    assert "have no area: a.txt, line 2" in caplog.text
    assert "outside their image or scene: a.txt, line 3" in caplog.text
    write("yolo/labels/a.txt", "0 0.5 0.5 0.2 0.2\n0,5 0,5\n")
    with pytest.raises(GeoslideError, match=r"a\.txt is not valid YOLO"):
        load("yolo")


def test_an_inventory_must_meet_its_scene(scene, caplog):
    on_map([shapely.box(9000, 0, 9050, 50)]).to_file("far.gpkg")
    with pytest.raises(GeoslideError, match="No label"):
        load(scene, truth="far.gpkg")
    assert "far.gpkg, row 1" in caplog.text
    with pytest.raises(GeoslideError, match="--truth"):
        load(scene)


def test_a_landslide_drawn_without_a_class_takes_the_only_one(scene):
    shapes = [shapely.box(9, 9, 50, 50), shapely.box(60, 60, 90, 90), shapely.box(99, 99, 150, 150)]
    assert set(load(scene, truth=on_map(shapes, **{"class": ["Debris flow", None, " debris_flow"]}))[0].classes) == {
        "Debris flow"
    }
    with pytest.raises(GeoslideError, match="no class"):
        load(scene, truth=on_map(shapes, **{"class": ["a", None, "b"]}))


def test_gsd_is_a_coco_images_pixel_size():
    save("a.png", marked(900, 900), None, None, driver="PNG")
    write(
        "a.json",
        json.dumps(
            {
                "images": [{"id": 1, "file_name": "a.png", "gsd": 0.5}],
                "annotations": [{"image_id": 1, "bbox": [30, 30, 90, 60]}],
            }
        ),
    )
    assert load("a.json")[0].shapes[0].bounds == pytest.approx((10, 10, 40, 30))
