"""Earlier imagery of any sensor, CRS and resolution, read onto a later scene's grid."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from geoslide.common.errors import GeoslideError, NotImagery
from geoslide.common.files import PathLike
from geoslide.common.options import Options, ReadOptions
from geoslide.geometry import geodesy
from geoslide.geometry.tiling import Window
from geoslide.rasters.delivery import Delivery, open_delivery
from geoslide.rasters.listing import list_whole
from geoslide.rasters.placing import Footprint, bounding_region
from geoslide.rasters.products import Product
from geoslide.rasters.reader import Pixels, Reader, blank
from geoslide.rasters.scene import Scene, plan_scene


def open_imagery(source: PathLike, options: ReadOptions, any_order: bool = False) -> list[Delivery]:
    """The georeferenced scenes that `source` stands for, the latest first.

    Dates are compared by their structure, so `any_order` of the bands will do where the files state none.
    """
    listing = list_whole(source)
    given = ReadOptions(bands=options.bands or ((1, 2, 3) if any_order else None), crs=options.crs)
    deliveries = []
    for product in listing.products:
        try:
            deliveries.append(as_stated_or(product, given) if any_order else open_delivery(product, given))
        except NotImagery:
            if product.path not in listing.searched:
                raise
    placed = [delivery for delivery in deliveries if delivery.crs or delivery.local_crs]
    if not placed:
        raise GeoslideError(f"{source} has no georeference, so no place on the map. Give imagery that has.")
    return sorted(placed, key=lambda delivery: delivery.date or "", reverse=True)


def as_stated_or(product: Product, given: ReadOptions) -> Delivery:
    """The options were given for the later imagery, so they serve only where the files do not say."""
    try:
        return open_delivery(product, ReadOptions())
    except GeoslideError:
        return open_delivery(product, given)


class EarlierImagery:
    """All that --before names."""

    def __init__(self, options: Options) -> None:
        self.deliveries = open_imagery(options.before, options, any_order=True)
        self.places = shapely.STRtree([place_of(delivery) for delivery in self.deliveries])

    def under(self, scene: Scene) -> tuple[Scene, ...]:
        """The latest first. A folder may hold the scene itself, and later ones."""
        later = scene.delivery
        scenes = []
        for number in sorted(self.places.query(place_of(later), "intersects")):
            delivery = self.deliveries[number]
            is_later = delivery.date and later.date and delivery.date > later.date
            if (
                delivery.colours[0].path != later.colours[0].path
                and bool(delivery.crs) == bool(later.crs)
                and not is_later
            ):
                scenes.append(at_resolution(delivery, scene.resolution))
        return tuple(scenes)


def at_resolution(delivery: Delivery, metres: float | None) -> Scene:
    return plan_scene(delivery, min(1, (delivery.pixel_m or 1) / (metres or 1)))


def place_of(delivery: Delivery) -> shapely.Geometry:
    frame = geodesy.placed(shapely.box(0, 0, *delivery.size), delivery.transform)
    return bounding_region(frame, delivery.crs, geodesy.WGS84) if delivery.crs else frame


def read_earlier(readers: Sequence[Reader], scene: Footprint, window: Window) -> Pixels:
    """A window of `scene`'s grid, from the first reader that has clear ground at each pixel."""
    pixels = blank(window)
    corners = np.array([(0, 0), (window.width, 0), (0, window.height), (window.width, window.height)], float)
    for reader in readers:
        points = shapely.points(corners + window[:2])
        points = geodesy.placed(points, scene.transform)
        if scene.crs and reader.scene.crs:
            points = geodesy.reprojected(points, scene.crs, reader.scene.crs, near=np.full(4, reader.grid.transform.c))
        there = shapely.get_coordinates(geodesy.placed(points, ~reader.grid.transform))
        if not np.isfinite(there).all():
            continue
        around = (
            Window(*map(math.floor, there.min(0)), *map(math.ceil, there.max(0))).grown(2).within(reader.grid.window)
        )
        if not around.width * around.height:
            continue
        rgb, valid, _ = reader.read(around)
        # OpenCV counts from pixel centres.
        matrix = cv2.getPerspectiveTransform(np.float32(corners - 0.5), np.float32(there - around[:2] - 0.5))  # type: ignore[arg-type,call-overload]
        size = (window.width, window.height)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        rgb = cv2.warpPerspective(rgb, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        share = cv2.warpPerspective(valid.view(np.uint8) * np.uint8(255), matrix, size, flags=flags)
        fresh = (share > 200) & ~pixels.valid
        cv2.copyTo(rgb, fresh.view(np.uint8), pixels.rgb)
        pixels.valid[fresh] = True
        if pixels.valid.all():
            break
    return pixels
