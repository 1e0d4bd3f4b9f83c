"""Labels in JSON: COCO, LabelMe and Label Studio's own."""

import base64
import json
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely
from shapely import affinity

from geoslide.datasets.images import Images
from geoslide.datasets.labels import Label, Picture, ellipse, ground_of, parsing, polygon, rectangle
from geoslide.geometry.shapes import is_box, moved

IGNORE = ("__ignore__", "_ignore_", "ignore")


def read_coco(path: Path) -> list[Picture]:
    with parsing(path, "COCO JSON"):
        coco = json.loads(path.read_bytes())
        kinds = {str(category["id"]): str(category["name"] or "") for category in coco.get("categories", [])}
        labels = defaultdict(list)
        for number, entry in enumerate(coco.get("annotations", []), 1):
            shape, outlined = coco_shape(entry)
            name = f"{path.name}, annotation {entry.get('id', number)}"
            label = Label(shape, kinds.get(str(entry.get("category_id")), ""), outlined, name)
            labels[str(entry["image_id"])].append(label._replace(role="ignored") if is_crowd(entry) else label)
        images = Images(path)
        pictures = []
        for image in coco["images"]:
            size = (float(image["width"]), float(image["height"])) if image.get("width") else None
            gsd = abs(float(image.get("gsd") or "nan"))
            own = labels.pop(str(image["id"]), [])
            picture = Picture(images.find(image["file_name"]), own, size, source=str(image.get("source", "")))
            pictures.append(picture._replace(pixel_m=gsd if 0 < gsd < math.inf else None, label_files=(path,)))
        if not pictures:
            raise ValueError("it lists no images")
        if labels:
            raise ValueError(f"annotations refer to image {next(iter(labels))}, which it does not list")
        return pictures


def is_crowd(entry: dict[str, Any]) -> bool:
    """CVAT, which adds `attributes`, sets iscrowd on every object that was drawn with its brush."""
    return bool(int(entry.get("iscrowd") or 0)) and "occluded" not in entry.get("attributes", {})


def coco_shape(entry: dict[str, Any]) -> tuple[shapely.Geometry, bool]:
    """And whether it is an outline."""
    outline = entry.get("segmentation") or []
    if isinstance(outline, dict):
        from faster_coco_eval.core import mask

        runs = mask.frPyObjects(outline, *outline["size"]) if isinstance(outline["counts"], list) else outline
        shape = ground_of(mask.decode(runs))
    else:
        shape = polygon([outline] if outline and not isinstance(outline[0], list) else outline)
    if not shape.is_empty:
        return shape, not is_box(np.array([shape]))[0]
    x, y, width, height = map(float, entry["bbox"])
    return rectangle(x, y, x + width, y + height), False


def read_labelme(path: Path, image: Path) -> Picture:
    """Shapes of one label and `group_id` are one landslide."""
    with parsing(path, "LabelMe JSON"):
        document = json.loads(path.read_bytes())
        labels: dict[object, Label] = {}
        for number, entry in enumerate(document["shapes"], 1):
            kind = str(entry["label"])
            form = entry.get("shape_type") or "polygon"
            label = Label(labelme_shape(entry, form), kind, form != "rectangle", f"{path.name}, shape {number}")
            key = number if entry.get("group_id") is None else (kind, entry["group_id"])
            if key in labels:
                label = label._replace(shape=label.shape.union(labels[key].shape))
            if kind.strip("_") != "background":
                labels[key] = label._replace(role="ignored") if kind in IGNORE else label
        size = (document["imageWidth"], document["imageHeight"]) if document.get("imageWidth") else None
        return Picture(image, list(labels.values()), size, label_files=(path,))


def labelme_shape(entry: dict[str, Any], form: str) -> shapely.Geometry:
    points = np.array(entry["points"], float)
    if form == "rectangle":
        return rectangle(*points.min(0), *points.max(0))
    if form == "circle":
        radius = math.dist(*points)
        return ellipse(points[0, 0], points[0, 1], radius, radius)
    if form == "mask":
        mask = cv2.imdecode(np.frombuffer(base64.b64decode(entry["mask"]), np.uint8), cv2.IMREAD_GRAYSCALE)
        return moved(np.array([ground_of(np.asarray(mask))]), points.min(0))[0]
    return polygon([points.ravel().tolist()] if form in ("polygon", "oriented_rectangle") else [])


def read_label_studio(path: Path) -> list[Picture]:
    """Its coordinates are percentages. A task that nobody has finished is no image without landslides."""
    images = Images(path)
    pictures = []
    with parsing(path, "Label Studio JSON"):
        for task in json.loads(path.read_bytes()):
            done = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
            if len(done) > 1:
                raise ValueError(f"task {task.get('id')} has {len(done)} annotations, of which one must be chosen")
            for annotation in done:
                regions = [region for region in annotation["result"] if "original_width" in region]
                labels = [studio_label(region, f"{path.name}, task {task.get('id')}") for region in regions]
                size = (regions[0]["original_width"], regions[0]["original_height"]) if regions else None
                name = task["data"].get("image") or next(iter(task["data"].values()))
                pictures.append(Picture(images.find(name), labels, size, label_files=(path,)))
    return pictures


def studio_label(region: dict[str, Any], name: str) -> Label:
    value = region["value"]
    scale = np.array([region["original_width"], region["original_height"]]) / 100
    kind = (value.get(region["type"]) or [""])[0]
    if "points" in value:
        return Label(polygon([(value["points"] * scale).ravel().tolist()]), kind, True, name)
    if "height" not in value:
        raise ValueError(f"it holds {region['type']}, and only polygons and rectangles are read; masks export as PNG")
    x, y = (value["x"], value["y"]) * scale
    width, height = (value["width"], value["height"]) * scale
    shape = affinity.rotate(rectangle(x, y, x + width, y + height), value.get("rotation", 0), (x, y))
    return Label(shape, kind, False, name)
