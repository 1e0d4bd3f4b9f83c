"""The plan for reading a delivery: at what scale, and onto which grid."""

import math
from dataclasses import dataclass

import numpy as np
from affine import Affine

from geoslide.common.addresses import name_of
from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike
from geoslide.common.options import ReadOptions
from geoslide.geometry.scale import TOLERANCE, Scale
from geoslide.rasters import gdal
from geoslide.rasters.delivery import Delivery, open_delivery
from geoslide.rasters.grid import Grid, working_grid
from geoslide.rasters.listing import one_product
from geoslide.rasters.placing import Footprint
from geoslide.rasters.products import Product

PHOTO_SIDE = 320  # working pixels of a photo's mean side


@dataclass(frozen=True)
class Scene:
    """It holds no handle, so it can go to another machine."""

    name: str
    delivery: Delivery
    grid: Grid

    @property
    def crs(self) -> str | None:
        return self.delivery.crs

    @property
    def enlargement(self) -> float:
        """Working pixels to a stored one, along a side."""
        return math.sqrt(abs(self.delivery.transform.determinant / self.grid.transform.determinant))

    @property
    def resolution(self) -> float | None:
        """A working pixel on the ground, in metres."""
        pixel = self.delivery.pixel_m
        return pixel and pixel / self.enlargement

    @property
    def footprint(self) -> Footprint:
        delivery = self.delivery
        place = (self.crs, self.grid.transform, self.grid.window)
        return Footprint(self.name, *place, self.resolution, delivery.pixel_m, delivery.local_crs, delivery.date)


def open_scene(source: PathLike | Product, options: ReadOptions, scale: Scale, pixel_m: float | None = None) -> Scene:
    """`pixel_m` is the pixel size of a picture with no georeference, if known."""
    delivery = open_delivery(source if isinstance(source, Product) else one_product(source), options, pixel_m)
    return plan_scene(delivery, enlargement(delivery, options, scale))


def enlargement(delivery: Delivery, options: ReadOptions, scale: Scale) -> float:
    """Working pixels to a stored one, as the user or the model would have it."""
    name = name_of(delivery.path)
    side = math.sqrt(math.prod(delivery.size))
    pixel = delivery.pixel_m
    if options.resolution == "native":
        return 1
    if pixel is None:
        if options.resolution:
            raise GeoslideError(f"{name} has no pixel size to scale from. Give --pixel-size, or --resolution native.")
        return min(1, PHOTO_SIDE / side)
    if options.resolution:
        return pixel / float(options.resolution)
    if delivery.crs and not scale.accepts(pixel):  # a data set's coarse pictures pass
        raise GeoslideError(
            f"{name} has pixels of {pixel:.3g} m, and the model needs {scale.limit:.3g} m or finer. Use finer imagery, "
            "or add --resolution native to look for very large landslides only."
        )
    return pixel / scale.working(pixel, side)


def plan_scene(delivery: Delivery, enlargement: float) -> Scene:
    """Onto square pixels, north up, from the smallest overview that is fine enough."""
    name = name_of(delivery.path)
    unit_m = linear_part(delivery.unit_m or Affine.identity())
    steps = unit_m @ linear_part(delivery.transform)
    pixel = math.sqrt(abs(np.linalg.det(steps)))
    sides = np.hypot(*steps)
    if sides.max() / sides.min() < TOLERANCE:
        sides = np.array([pixel, pixel])
    resolution = pixel / enlargement
    ratios = sides / resolution
    ratios[np.abs(ratios - 1) < 0.01] = 1
    width, height = delivery.size * ratios
    gdal.check_size(name, width, height, "Give a coarser --resolution.")

    fine_enough = [k for k, factor in enumerate(delivery.overviews) if factor * ratios.max() <= 1.001]
    overview = max(fine_enough, default=None)
    size, block = layout(delivery, overview)
    factors = np.divide(delivery.size, size)
    transform = delivery.transform @ Affine.scale(*factors)
    pixel_on_map = resolution / np.hypot(*unit_m)
    return Scene(name, delivery, working_grid(transform, size, block[::-1], ratios * factors, overview, pixel_on_map))


def linear_part(transform: Affine) -> np.ndarray:
    return np.array([transform[:2], transform[3:5]])


def layout(delivery: Delivery, overview: int | None) -> tuple[tuple[int, int], tuple[int, int]]:
    """The size and the block of an overview, or of the full image."""
    if overview is None:
        return delivery.size, delivery.block
    path = delivery.colours[0].path
    with gdal.reading(path), gdal.open_dataset(path, overview) as reduced:
        return (reduced.width, reduced.height), gdal.block_shape(reduced)
