"""Each label format, read into shapes. Pixel formats give stored pixels; an inventory keeps its CRS."""

import json
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import rasterio.features
import shapely
import yaml

from geoslide.common.errors import GeoslideError, cause
from geoslide.rasters import gdal

DEFAULT_CLASS = "landslide"


class Label(NamedTuple):
    shape: shapely.Geometry
    kind: str
    outlined: bool  # or else only a box
    name: str  # how the user would find it


class Picture(NamedTuple):
    path: Path
    labels: list[Label]
    size: tuple[float, float] | None = None  # of the image that was labelled; (1, 1) for fractions
    pixel_m: float | None = None
    source: str = ""
    label_files: tuple[Path, ...] = ()


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GeoslideError(f"Cannot read {path}: {cause(error)}. Check the path.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, SyntaxError, yaml.YAMLError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else cause(error)
        raise GeoslideError(f"{path} is not valid {kind} ({reason}). Mend it, or export it again.") from None


def rectangle(x0: float, y0: float, x1: float, y1: float) -> shapely.Geometry:
    return shapely.box(x0, y0, x1, y1) if x1 > x0 and y1 > y0 else shapely.Polygon()


def polygon(rings: Sequence[Sequence[float]]) -> shapely.Geometry:
    parts = [shapely.Polygon(np.reshape(np.array(ring, float), (-1, 2))) for ring in rings if len(ring) >= 6]
    return shapely.union_all(shapely.make_valid(np.array(parts, object), method="structure", keep_collapsed=False))


def traced(mask: np.ndarray) -> list[tuple[shapely.Geometry, int]]:
    shapes = rasterio.features.shapes(mask.astype(np.int32), mask > 0, connectivity=8)
    return [
        (shapely.make_valid(shapely.geometry.shape(shape), method="structure"), int(value)) for shape, value in shapes
    ]


def read_coco(path: Path) -> list[Picture]:
    with parsing(path, "COCO JSON"):
        coco = json.loads(path.read_bytes())
        labels = defaultdict(list)
        kinds = {category["id"]: str(category["name"] or "") for category in coco.get("categories", [])}
        for number, entry in enumerate(coco.get("annotations", []), 1):
            if isinstance(outline := entry.get("segmentation"), dict):
                from faster_coco_eval.core import mask

                runs = mask.frPyObjects(outline, *outline["size"]) if isinstance(outline["counts"], list) else outline
                shape = shapely.union_all([shape for shape, _ in traced(mask.decode(runs))])
            else:
                shape = polygon(outline or [])
            if not (outlined := not is_box(np.array([shape]))[0] and not shape.is_empty):
                x, y, width, height = map(float, entry["bbox"])
                shape = rectangle(x, y, x + width, y + height)
            name = f"{path.name}, annotation {entry.get('id', number)}"
            labels[str(entry["image_id"])].append(Label(shape, kinds.get(entry.get("category_id"), ""), outlined, name))
        pictures = [
            Picture(
                coco_image(path, image["file_name"]),
                labels.pop(str(image["id"]), []),
                (float(image["width"]), float(image["height"])) if image.get("width") else None,
                abs(float(image["gsd"])) if image.get("gsd") else None,
                str(image.get("source", "")),
            )
            for image in coco["images"]
        ]
        if not pictures:
            raise ValueError("it lists no images")
        if labels:
            raise ValueError(f"annotations refer to image {next(iter(labels))}, which it does not list")
        return pictures


def coco_image(path: Path, name: str) -> Path:
    name = name.replace("\\", "/")
    above = path.absolute().parent.parent
    folders = (
        path.parent,
        path.parent / "images",
        above,
        above / "images",
        above / path.stem.removeprefix("instances_"),
    )
    return next((folder / name for folder in folders if (folder / name).is_file()), path.parent / name)


def read_voc(path: Path, image: Path) -> Picture:
    with parsing(path, "Pascal VOC XML"):
        root = ElementTree.fromstring(path.read_bytes())
        labels = []
        for number, entry in enumerate(root.iter("object"), 1):
            corners = [float(entry.findtext(f"bndbox/{key}", "")) for key in ("xmin", "ymin", "xmax", "ymax")]
            labels.append(
                Label(rectangle(*corners), entry.findtext("name", ""), False, f"{path.name}, object {number}")
            )
        width, height = (float(root.findtext(f"size/{key}") or 0) for key in ("width", "height"))
        return Picture(image, labels, (width, height) if width else None)


def read_yolo(path: Path, image: Path, kinds: Sequence[str]) -> Picture:
    """A line is a class and a box's centre and size, or a class and an outline's points, as fractions of the image."""
    labels = []
    with parsing(path, "YOLO text"):
        for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
            if not line.strip():
                continue
            kind, *values = map(float, line.split())
            if len(values) < 4 or (len(values) > 5 and len(values) % 2) or not 0 <= kind < (len(kinds) or np.inf):
                raise ValueError(f"line {number} is not a known class followed by a box or an outline")
            x, y, width, height = values[:4]
            shape = (
                polygon([values])
                if len(values) > 5
                else rectangle(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            )
            named = kinds[int(kind)] if kinds else f"class {kind:.0f}" if kind else DEFAULT_CLASS
            labels.append(Label(shape, named, len(values) > 5, f"{path.name}, line {number}"))
    return Picture(image, labels, (1, 1))


def read_kinds(path: Path) -> list[str]:
    with parsing(path, "as a list of classes"):
        if path.suffix == ".txt":
            return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        names = yaml.safe_load(path.read_bytes())["names"]
        return [str(name) for name in ([names[k] for k in range(len(names))] if isinstance(names, dict) else names)]


def read_mask(path: Path, image: Path, kinds: Sequence[str]) -> Picture:
    """Each patch of one value is a landslide. With a list of classes, value 1 is the first."""
    with gdal.reading(str(path)), gdal.open_dataset(str(path)) as dataset, warnings.catch_warnings(action="ignore"):
        mask = np.nan_to_num(
            dataset.read(
                [1, 2, 3] if dataset.count > 2 else [1], masked=dataset.nodata is not None and dataset.nodata < 0
            )
        )
    mask = np.ma.filled(mask, 0).max(0)
    kinds = [kind for kind in kinds if kind.strip("_") != "background"]
    if mask.max() > 127:  # white on black, perhaps smoothed or compressed
        mask = mask > 127
    named = [(shape, kinds[value - 1] if value <= len(kinds) else "") for shape, value in traced(mask)]
    labels = [Label(shape, kind, True, f"{path.name}, patch {number}") for number, (shape, kind) in enumerate(named, 1)]
    return Picture(image, labels, mask.shape[::-1], label_files=(path,))


def is_box(shapes: np.ndarray) -> np.ndarray:
    """Four right angles, as a box has in any CRS: detect's own output, corrected in QGIS, holds no outline."""
    result = (shapely.get_num_coordinates(shapes) == 5) & (shapely.area(shapes) > 0)
    result[result] = shapely.area(shapes[result]) > 0.9 * shapely.area(shapely.oriented_envelope(shapes[result]))
    return result


def column(frame: gpd.GeoDataFrame, name: str) -> str | None:
    return next((key for key in frame.columns if str(key).strip().lower() == name), None)


def kinds_in(frame: gpd.GeoDataFrame) -> list[str]:
    key = column(frame, "class")
    return frame[key].astype("string").fillna("").str.removesuffix(".0").tolist() if key else [""] * len(frame)
