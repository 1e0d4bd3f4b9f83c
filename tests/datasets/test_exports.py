"""Labels as people's tools export them. Unless a test says otherwise, an image has the two scars A and B."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from made import assert_refused, marked, on_map, run, save
from PIL import Image, ImageOps

import geoslide
from geoslide.common.options import ReadOptions
from geoslide.datasets import load_examples
from geoslide.geometry.scale import Scale
from geoslide.training import finishing
from geoslide.training.options import TrainOptions
from geoslide.training.recipes import Recipe
from geoslide.training.run import blank_card, load_split
from geoslide.training.sampler import Sampler

A, B = [20, 16, 56, 48], [72, 70, 112, 110]


def put(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    else:
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def photo(path="set/images/a.png", *boxes):
    return put(path, marked(160, 128, *(boxes or (A, B))))


def mask(a, b, dtype=np.uint8, background=0):
    values = np.full((128, 160, *np.shape(a)), background, dtype)
    for (x0, y0, x1, y1), value in ((A, a), (B, b)):
        values[y0:y1, x0:x1] = value
    return values


def load(path="set", **options):
    return load_examples([path], ReadOptions("native"), Scale(), **options)


def assert_has(example, boxes, classes=None):
    assert shapely.bounds(example.shapes).tolist() == [pytest.approx(box, abs=1.01) for box in boxes]
    assert example.classes.tolist() == (classes or ["landslide"] * len(boxes))


def yolo(*boxes, size=(160, 128)):
    rows = [np.divide(((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0), size * 2) for x0, y0, x1, y1 in boxes]
    return "".join(f"0 {' '.join(map(str, row))}\n" for row in rows)


def voc(boxes, size=(160, 128), name="landslide"):
    entry = (
        "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    objects = "".join(entry.format(name, *box) for box in boxes)
    return "<annotation><size><width>{}</width><height>{}</height></size>{}</annotation>".format(*size, objects)


def coco(name, image=None, b=None):
    entries = [{"image_id": 1, "bbox": [x0, y0, x1 - x0, y1 - y0]} for x0, y0, x1, y1 in (A, B)]
    return {
        "images": [{"id": 1, "file_name": name} | (image or {})],
        "annotations": [entries[0], entries[1] | (b or {})],
    }


def bordered():
    values = np.zeros((128, 160), np.uint8)
    for x0, y0, x1, y1 in (A, B):
        values[y0 - 3 : y1 + 3, x0 - 3 : x1 + 3] = 255
        values[y0:y1, x0:x1] = 1
    return values


def with_palette(path, values):
    image = Image.fromarray(values)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0] + [224] * 759)
    image.save(put(path, ""))


def with_nodata(path, dtype, nodata):
    values = mask(1, 1, dtype)
    values[:, :8] = nodata
    save(put(path, ""), values[..., None], nodata=None if np.isnan(nodata) else nodata)


MASKS = {
    "0 and 1": lambda: put("set/masks/a.png", mask(1, 1)),
    "0 and 255": lambda: put("set/images/a_mask.png", mask(255, 255)),
    "one bit": lambda: put("set/gt/mask_a.png", mask(1, 1, bool)),
    "dark grey": lambda: put("set/Ground Truth/a.png", mask(38, 38)),
    "numbered high": lambda: put("set/labels/a.png", mask(200, 3001, np.uint16)),
    "jpeg": lambda: put("set/masks/a.jpg", mask(255, 255)),
    "blurred": lambda: put("set/masks/a.png", cv2.GaussianBlur(mask(255, 255), (5, 5), 0)),
    "colours": lambda: put("set/masks/a.png", mask((128, 0, 0), (0, 0, 90))),
    "transparent": lambda: put(
        "set/masks/a.png", mask((255, 0, 0, 255), (255, 0, 0, 255), background=(255, 255, 255, 0))
    ),
    "nodata 255": lambda: with_nodata("set/masks/a.tif", np.uint8, 255),
    "nodata -9999": lambda: with_nodata("set/masks/a.tif", np.int16, -9999),
    "NaN": lambda: with_nodata("set/masks/a.tif", np.float32, np.nan),
    "VOC's borders": lambda: with_palette("set/SegmentationClass/a.png", bordered()),
}


@pytest.mark.parametrize("kind", MASKS)
def test_each_kind_of_mask(kind):
    photo()
    MASKS[kind]()
    (example,) = load()
    assert_has(example, [A, B])
    assert shapely.area(example.shapes) == pytest.approx([1152, 1600], rel=0.02)
    assert len(example.ignored) == kind.startswith(("nodata", "NaN", "VOC"))


def test_a_mask_that_numbers_its_scars_up_past_255():
    values = np.zeros((128, 160), np.uint16)
    for number in range(300):
        y, x = np.multiply(divmod(number, 20), 8)
        values[y : y + 6, x : x + 6] = number + 1
    photo()
    put("set/masks/a.png", values)
    assert len(load()[0].shapes) == 300


def test_255_is_ignored_in_every_mask_once_it_lies_beside_other_labels():
    for name, values in (("a", mask(1, 255)), ("b", mask(0, 255))):
        photo(f"set/images/{name}.png")
        put(f"set/masks/{name}.png", values)
    assert [len(example.shapes) for example in load()] == [1, 0]


def arcgis():
    photo("set/images/0.tif")
    put("set/labels/flow/0.tif", mask(1, 0))
    put("set/labels/2/0.tif", mask(0, 1))
    put("set/esri_model_definition.emd", {"Classes": [{"Value": 2, "Name": "slide"}]})
    put("set/map.txt", "images\\0.tif labels\\flow\\0.tif")


def cvat_masks():
    photo("set/JPEGImages/a.jpg")
    put("set/SegmentationClass/a.png", mask((40, 100, 60), (200, 90, 30)))
    put("set/SegmentationObject/a.png", mask((128, 0, 0), (0, 128, 0)))
    put(
        "set/labelmap.txt", "# label:color_rgb:parts:actions\nslide:200,90,30::\nbackground:0,0,0::\nflow:40,100,60::\n"
    )


def cvat_xml():
    photo("set/images/default/a.jpg")
    shapes = '<box label="flow" xtl="20" ytl="16" xbr="56" ybr="48"/>'
    shapes += '<mask label="slide" rle="0, 1600" left="72" top="70" width="40" height="40"/>'
    put(
        "set/annotations.xml",
        f'<annotations><image name="a.jpg" width="160" height="128">{shapes}</image></annotations>',
    )


def labelme():
    shapes = [{"label": "flow", "points": [A[2:], A[:2]], "shape_type": "rectangle"}]
    shapes += [{"label": "slide", "points": [[92, 90], [112, 90]], "shape_type": "circle"}]
    photo("set/a.jpg")
    put("set/a.json", {"shapes": shapes, "imagePath": "..\\a.jpg", "imageWidth": 160, "imageHeight": 128})


def labelme_converted():
    for folder in ("JPEGImages", "SegmentationClassVisualization", "SegmentationObjectVisualization"):
        photo(f"set/{folder}/a.jpg")
    with_palette("set/SegmentationClass/a.png", mask(1, 2))
    with_palette("set/SegmentationObject/a.png", mask(2, 1))
    put("set/class_names.txt", "_background_\nflow\nslide\n")


def label_studio():
    size = {"original_width": 160, "original_height": 128}
    box = {"x": 12.5, "y": 12.5, "width": 22.5, "height": 25, "rectanglelabels": ["flow"]}
    ring = {"points": np.divide([B[:2], (112, 75), B[2:]], (1.6, 1.28)).tolist(), "polygonlabels": ["slide"]}
    result = [size | {"type": "rectanglelabels", "value": box}, size | {"type": "polygonlabels", "value": ring}]
    tasks = [{"data": {"image": "/data/upload/3/0a1b2c3d-my%20a.jpg"}, "annotations": [{"result": result}]}]
    photo("set/images/my a.jpg")
    put("set/export.json", [*tasks, {"data": {"image": "unfinished.jpg"}, "annotations": []}])


def roboflow_masks():
    photo("set/train/a_jpg.rf.0f.jpg")
    put("set/train/a_jpg.rf.0f_mask.png", mask(1, 2))
    put("set/train/_classes.csv", "Pixel Value, Class\n0, background\n1, flow\n2, slide\n")


@pytest.mark.parametrize(
    "export", [arcgis, cvat_masks, cvat_xml, labelme, labelme_converted, label_studio, roboflow_masks]
)
def test_each_tools_layout(export, caplog):
    export()
    (example,) = load()
    assert_has(example, [A, B], ["flow", "slide"])
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_mask_of_objects_tells_touching_landslides_apart():
    photo("set/JPEGImages/a.jpg")
    objects = mask(1, 2)
    objects[16:48, 40:56] = 3
    put("set/SegmentationClass/a.png", mask(1, 1))
    put("set/SegmentationObject/a.png", objects)
    assert_has(load()[0], [[20, 16, 40, 48], [40, 16, 56, 48], B])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("form", ["yolo", "voc", "mask"])
def test_labels_are_where_their_tool_showed_them(orientation, form):
    tags = Image.Exif()
    tags[274] = orientation
    Image.fromarray(marked(160, 128, A)).save(put("set/a.jpg", ""), exif=tags, quality=98, subsampling=0)
    shown = ImageOps.exif_transpose(Image.open("set/a.jpg"))
    red = np.array(shown)[..., 0] > 170
    box = Image.fromarray(red).getbbox()
    name, content = {
        "yolo": ("a.txt", yolo(box, size=shown.size)),
        "voc": ("a.xml", voc([box], shown.size)),
        "mask": ("a_mask.png", red),
    }[form]
    put(f"set/{name}", content)
    assert_has(load()[0], [A])
    if orientation == 6 and form == "voc":  # a tool that did not turn it
        put("set/a.xml", voc([A]))
        assert_has(load()[0], [A])


@pytest.mark.parametrize(
    ("labels", "name", "image"),
    [
        ("annotations/instances_default.json", "a.jpg", "images/default/a.jpg"),
        ("result.json", "images/7/a.jpg", "images/a.jpg"),
        ("labels.json", "C:\\Users\\me\\two\\a.jpg", "two/a.jpg"),
    ],
)
def test_a_coco_image_is_found_wherever_its_name_points_to_one_file(labels, name, image):
    photo(f"set/{image}")
    put(f"set/{labels}", coco(name, {"gsd": float("nan")}))
    assert_has(load()[0], [A, B])
    assert_has(load(f"set/{labels}")[0], [A, B])


def test_what_is_ambiguous_is_named():
    for folder in ("one", "two"):
        photo(f"set/{folder}/a.jpg")
    put("set/labels.json", coco("a.jpg"))
    assert_refused(run("info", "set"), "one/a.jpg", "two/a.jpg")
    Path("set/labels.json").unlink()
    put("set/labels/a.txt", yolo(A))
    assert_refused(run("info", "set"), "one/a.jpg", "two/a.jpg")


def test_a_label_belongs_to_one_image_and_other_files_are_no_labels(caplog):
    for path in ("train/1.jpg", "val/1.jpg"):
        photo(f"set/images/{path}")
    put("set/labels/train/1.txt", yolo(A))
    put("set/labels/train/2.txt", yolo(B))
    put("set/images/train/1.xml", "<metadata><acquired>2024</acquired></metadata>")
    assert [len(example.shapes) for example in load()] == [1, 0]
    assert "not used: labels/train/2.txt." in caplog.text
    assert geoslide.evaluate("set", model="yolox-pro-nano")["landslides"] == 1


@pytest.mark.parametrize("encoding", ["GB2312", "UTF-16"])
def test_voc_in_any_declared_encoding(encoding):
    photo("set/a.jpg")
    put("set/a.xml", f'<?xml version="1.0" encoding="{encoding}"?>{voc([A, B], name="滑坡")}'.encode(encoding))
    assert_has(load()[0], [A, B], ["滑坡"] * 2)


@pytest.mark.parametrize("form", ["yaml", "coco", "lists"])
def test_declared_splits_are_kept(form, stand_in):
    for split, count in (("train", 4), ("valid", 2), ("test", 1)):
        names = [f"{split[:2]}{number}" for number in range(count)]
        folder = {"yaml": f"set/{split[::-1]}", "coco": f"set/{split}", "lists": "set"}[form]
        for name in names:
            photo(f"{folder}/images/{name}.png", A)
            if form == "coco":
                put(f"{folder}/{name}.json", coco(f"{name}.png", b={"iscrowd": 1}))
            else:
                put(f"{folder}/labels/{name}.txt", yolo(A))
        if form == "lists":
            put(f"set/ImageSets/Main/{split}.txt", "\n".join(names))
    if form == "yaml":
        put("set/data.yaml", "train: ../niart/images\nval: /content/set/dilav/images\ntest: tset\nnames: [landslide]")
    result = run("evaluate", "set/data.yaml" if form == "yaml" else "set", "--json")
    assert json.loads(result.stdout)["landslides"] == 2
    assert "split val" in result.stderr
    options = TrainOptions(arch="lp-yolo")
    assert list(map(len, load_split(["set"], blank_card(options), options))) == [4, 2]


def test_ignored_ground_is_no_miss_no_false_alarm_and_no_background(stand_in):
    photo("set/a.png")
    put("set/labels.json", coco("a.png", b={"iscrowd": 1}))
    scores = geoslide.evaluate("set")
    assert [scores[key] for key in ("landslides", "hits", "false_alarms")] == [1, 1, 0]
    batch = Sampler(load(), ["landslide"], Recipe((), side=128, colour=0), 0, np.zeros((0, 3)))[0, 16]
    red = (batch.images[..., 0].int() - batch.images[..., 1] > 110)[:, 2::4, 2::4]
    assert (red & (batch.weight > 0)).sum() < 0.05 * red.sum()
    assert 0.1 < batch.ignored[red].float().mean() < 0.75
    assert batch.outline[batch.ignored].mean() < 0.01


def test_a_rejected_feature_is_no_landslide_and_is_aimed_at(stand_in):
    scene = save("a.tif", marked(160, 128, A, B))
    truth = on_map([shapely.box(*A), shapely.box(*B)], Review=["kept", " Rejected"])
    scores = geoslide.evaluate(scene, truth=truth)
    assert [scores[key] for key in ("landslides", "hits", "false_alarms")] == [1, 1, 1]
    assert finishing.rejections(load(scene, truth=truth)).round().tolist() == [[0, 92, 90]]


def test_info_counts_and_draws_the_labels():
    cvat_masks()
    result = run("info", "set", "--preview", "labels.png")
    assert result.stdout == "1 image with 2 landslides (flow: 1, slide: 1).\n"
    with rasterio.open("labels.png") as picture:
        red, green, blue = picture.read((1, 2, 3)).astype(int)
    assert ((red > 240) & (green < 30) & (blue > 100)).sum() > 200
