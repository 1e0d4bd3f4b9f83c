"""What every label format is read into. Shapes are in the pixels of the image as its labelling tool showed it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import rasterio.features
import shapely
import yaml

from geoslide.common.errors import GeoslideError, cause

DEFAULT_CLASS = "landslide"
Role = Literal["landslide", "ignored", "rejected", "point"]


class Label(NamedTuple):
    shape: shapely.Geometry
    kind: str
    outlined: bool  # or else only a box
    name: str  # how the user would find it
    role: Role = "landslide"


class Picture(NamedTuple):
    path: Path
    labels: list[Label]
    size: tuple[float, float] | None = None  # of the image that was labelled; (1, 1) for fractions
    pixel_m: float | None = None
    source: str = ""
    split: str = ""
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


def ellipse(x: float, y: float, across: float, down: float) -> shapely.Geometry:
    """From its centre and its two radii."""
    return shapely.transform(shapely.Point(0, 0).buffer(1), lambda points: points * (across, down) + (x, y))


def polygon(rings: Sequence[Sequence[float]]) -> shapely.Geometry:
    parts = [shapely.Polygon(np.reshape(np.array(ring, float), (-1, 2))) for ring in rings if np.size(ring) >= 6]
    return shapely.union_all(shapely.make_valid(np.array(parts, object), method="structure", keep_collapsed=False))


def traced(mask: np.ndarray) -> list[tuple[shapely.Geometry, int]]:
    """Each connected patch of one value above zero."""
    shapes = rasterio.features.shapes(mask.astype(np.int32), mask > 0, connectivity=8)
    return [
        (shapely.make_valid(shapely.geometry.shape(shape), method="structure"), int(value)) for shape, value in shapes
    ]


def ground_of(mask: np.ndarray) -> shapely.Geometry:
    return shapely.union_all([shape for shape, _ in traced(mask > 0)])
