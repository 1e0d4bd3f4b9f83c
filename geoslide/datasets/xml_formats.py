"""Labels in XML: Pascal VOC, and CVAT's own."""

from pathlib import Path

import numpy as np
import shapely
from lxml import etree
from shapely import affinity

from geoslide.datasets.images import Images
from geoslide.datasets.labels import Label, Picture, ellipse, ground_of, parsing, polygon, rectangle
from geoslide.geometry.shapes import moved


def root_of(path: Path) -> etree._Element:
    """In whatever encoding it declares."""
    return etree.fromstring(path.read_bytes(), etree.XMLParser(resolve_entities=False))


def read_voc(path: Path, image: Path) -> Picture:
    with parsing(path, "Pascal VOC XML"):
        root = root_of(path)
        labels = []
        for number, entry in enumerate(root.iter("object"), 1):
            corners = [float(entry.findtext(f"bndbox/{key}", "")) for key in ("xmin", "ymin", "xmax", "ymax")]
            labels.append(
                Label(rectangle(*corners), entry.findtext("name", ""), False, f"{path.name}, object {number}")
            )
        width = float(root.findtext("size/width") or 0)
        height = float(root.findtext("size/height") or 0)
        return Picture(image, labels, (width, height) if width else None, label_files=(path,))


def read_cvat(path: Path) -> list[Picture]:
    images = Images(path)
    pictures = []
    with parsing(path, "CVAT XML"):
        for image in root_of(path).iter("image"):
            name = f"{path.name}, image {image.get('name')}"
            entries = [entry for entry in image if entry.tag != "tag" and entry.get("label") is not None]
            labels = [Label(cvat_shape(entry), entry.get("label"), entry.tag != "box", name) for entry in entries]
            size = (float(image.get("width")), float(image.get("height")))
            split = image.get("subset", "")
            pictures.append(Picture(images.find(image.get("name")), labels, size, split=split, label_files=(path,)))
        if not pictures:
            raise ValueError("it lists no images; export it as CVAT for images")
    return pictures


def cvat_shape(entry: etree._Element) -> shapely.Geometry:
    def numbers(*keys: str) -> list[float]:
        return [float(number) for key in keys for number in entry.get(key).replace(";", ",").split(",")]

    if entry.tag == "mask":
        runs = np.array(numbers("rle"), int)
        left, top, width = numbers("left", "top", "width")
        mask = np.repeat(np.arange(len(runs)) % 2, runs).reshape(-1, int(width))
        return moved(np.array([ground_of(mask)]), (left, top))[0]
    if entry.tag in ("box", "ellipse"):
        is_box = entry.tag == "box"
        shape = rectangle(*numbers("xtl", "ytl", "xbr", "ybr")) if is_box else ellipse(*numbers("cx", "cy", "rx", "ry"))
        return affinity.rotate(shape, float(entry.get("rotation", 0)))
    return polygon([numbers("points")] if entry.tag == "polygon" else [])
