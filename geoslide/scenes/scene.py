"""How a raster will be read, settled from its header. A `Scene` holds no handle, so it can go to another machine."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from affine import Affine

from geoslide.errors import GeoslideError
from geoslide.files import PathLike
from geoslide.options import Reading
from geoslide.scenes import gdal
from geoslide.scenes.bands import rgb_bands, true_alpha
from geoslide.scenes.georeference import georeference, metres_a_unit
from geoslide.scenes.grid import Grid, working_grid
from geoslide.scenes.source import Source

ENLARGED_TO, COARSEST = 5.0, 10.0  # metres: the models have seen nothing coarser than the first
TOLERANCE = 1.05
SMALLEST_SIDE = 128  # working pixels that a small, fine scene keeps; docs/rasters.md has the measurements
PHOTO_SIDE = 320  # working pixels of a photo's mean side


@dataclass(frozen=True)
class Scene:
    name: str
    source: Source
    grid: Grid
    crs: str | None  # None for a photo
    stored_size: tuple[int, int]
    stored_transform: Affine
    pixel_m: float | None  # a stored pixel on the ground: the geometric mean of its sides
    resolution: float | None  # a working pixel on the ground
    driver: str
    files: tuple[str, ...]

    @property
    def enlargement(self) -> float:
        """Working pixels to a stored one, along a side."""
        return math.sqrt(abs(self.stored_transform.determinant / self.grid.transform.determinant))


def working_resolution(
    name: str, how: Reading, pixel: float, side: float, model_resolution: float, checked: bool
) -> float:
    """In metres. `side` is the scene's mean side in stored pixels. A data set's coarse images are not `checked`."""
    if how.resolution is not None:
        return pixel if how.resolution == "native" else float(how.resolution)
    if pixel > COARSEST * TOLERANCE:
        if not checked:
            return pixel
        raise GeoslideError(
            f"{name} has pixels of {pixel:.3g} m, and the models need {COARSEST:.0f} m or finer. Use finer imagery, "
            "or add --resolution native to look for very large landslides only."
        )
    if pixel > ENLARGED_TO * TOLERANCE:
        return ENLARGED_TO
    return max(pixel, min(model_resolution, side * pixel / SMALLEST_SIDE))


def photo_resolution(name: str, how: Reading, side: float) -> float:
    """In stored pixels."""
    if how.resolution not in (None, "native"):
        raise GeoslideError(f"{name} has no pixel size to scale from. Leave out --resolution, or give native.")
    return 1 if how.resolution else max(1, side / PHOTO_SIDE)


def open_scene(
    path: PathLike, how: Reading, model_resolution: float = 1.5, pixel_m: float | None = None, zoom: float = 1
) -> Scene:
    """`pixel_m` is the pixel size of a picture with no georeference, if known. `zoom` scales the working grid."""
    path = os.fspath(path)
    name = gdal.name_of(path)
    if not gdal.is_url(path):
        if Path(path).is_dir():
            raise GeoslideError(f"{path} is a folder. For many scenes, use `geoslide survey`.")
        if not Path(path).exists():
            raise GeoslideError(f"There is no file {path}. Check the path.")
        path = str(Path(path).absolute())
    with gdal.reading(path), gdal.open_dataset(path) as dataset:
        if dataset.count:
            gdal.check_header(dataset, path)
        transform, crs = georeference(dataset, path, how.crs)
        alpha = true_alpha(dataset)
        bands = rgb_bands(dataset, name, how.bands, alpha)
        if len({dataset.dtypes[band - 1] for band in bands}) > 1:
            raise GeoslideError(f"The colour bands of {name} differ in type. Use `gdal_translate -ot` on it.")
        source = Source(path, bands, None if alpha in bands else alpha, dataset.dtypes[bands[0] - 1])
        size, side = (dataset.width, dataset.height), math.sqrt(dataset.width * dataset.height)

        frame = metres_a_unit(crs, transform @ (size[0] / 2, size[1] / 2), name) if crs else np.eye(2) * (pixel_m or 1)
        steps = frame @ np.array([transform[:2], transform[3:5]])
        pixel, sides = math.sqrt(abs(np.linalg.det(steps))), np.hypot(*steps)
        if sides.max() / sides.min() < TOLERANCE:
            sides = np.array([pixel, pixel])
        measured = bool(crs or pixel_m)
        if measured:
            resolution = working_resolution(name, how, pixel, side, model_resolution, checked=bool(crs)) / zoom
        else:
            resolution = photo_resolution(name, how, side) / zoom
        ratios = np.where(np.abs(sides / resolution - 1) < 0.01, 1, sides / resolution)
        gdal.check_size(name, size[0] * ratios[0], size[1] * ratios[1], "Give a coarser --resolution.")

        levels = [k for k, factor in enumerate(dataset.overviews(bands[0])) if factor * ratios.max() <= 1.001]
        overview, driver, files = max(levels, default=None), dataset.driver, tuple(dataset.files)
        stored, block = size, gdal.block_shape(dataset)[::-1]
        if overview is not None:
            with gdal.open_dataset(path, overview) as reduced:
                stored, block = (reduced.width, reduced.height), gdal.block_shape(reduced)[::-1]
    factors = np.divide(size, stored)
    grid = working_grid(
        transform @ Affine.scale(*factors), stored, block, ratios * factors, overview, resolution / np.hypot(*frame)
    )
    resolution = pixel * math.sqrt(abs(grid.transform.determinant / transform.determinant))
    metres: tuple[float | None, float | None] = (pixel, resolution) if measured else (None, None)
    return Scene(name, source, grid, crs, size, transform, *metres, driver, files)
