"""Imagery on a report's own plane: under its map, and as chips."""

import base64
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from affine import Affine

from geoslide.common.errors import GeoslideError
from geoslide.common.process import core_count
from geoslide.engine.detector import ground
from geoslide.geometry import geodesy, tiling
from geoslide.geometry.shapes import rings
from geoslide.geometry.tiling import Window
from geoslide.rasters import Pixels, Reader
from geoslide.rasters.delivery import Delivery
from geoslide.rasters.earlier import at_resolution, read_earlier
from geoslide.rasters.exposure import Exposure
from geoslide.rasters.placing import Footprint
from geoslide.rasters.reader import blank

MOST_PIXELS = 12e6
LONGEST_SIDE = 8000
BLOCK = 1024  # pixels over which a change of CRS is as good as flat
MOST_THREADS = 4
CHIP = 256
NO_DATA = 225  # grey
OUTLINE = (255, 234, 0)


class Mosaic(NamedTuple):
    pixels: Pixels
    place: Footprint

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        return geodesy.placed(shapely.box(*self.place.window), self.place.transform).bounds

    def clear_ground(self) -> shapely.Geometry:
        shape = ground(self.pixels.valid, self.place.window)
        return shapely.make_valid(geodesy.placed(shape, self.place.transform), method="structure")


class Imagery:
    """Where scenes overlap, the first shows."""

    def __init__(self, deliveries: Sequence[Delivery], plane: str) -> None:
        self.deliveries = deliveries
        self.plane = plane
        self.frames = shapely.STRtree([frame_in(delivery, plane) for delivery in deliveries])
        self.exposures: dict[int, Exposure] = {}

    def mosaic(self, bounds: Sequence[float], pixel: float) -> Mosaic:
        west, south, east, north = bounds
        window = Window(0, 0, math.ceil((east - west) / pixel), math.ceil((north - south) / pixel))
        place = Footprint("", self.plane, Affine(pixel, 0, west, 0, -pixel, north), window, pixel)
        pixels = blank(window)
        for number in sorted(self.frames.query(shapely.box(*bounds), "intersects")):
            own = geodesy.placed(self.frames.geometries[number], ~place.transform).bounds
            part = Window(*map(int, own)).grown(1).within(window)
            scene = at_resolution(self.deliveries[number], pixel)
            known = self.exposures.get(number)
            with suppress(GeoslideError), Reader(scene, core_count(), BLOCK, known) as reader:  # it may have gone since
                self.exposures[number] = reader.exposure
                tiles = tiling.tiles(part.width, part.height, tile=BLOCK, overlap=0)
                blocks = [tile.moved(part.x0, part.y0) for tile in tiles]
                with ThreadPoolExecutor(min(core_count(), MOST_THREADS)) as pool:
                    list(pool.map(partial(fill, Mosaic(pixels, place), reader), blocks))
        return Mosaic(pixels, place)

    def overview(self, bounds: Sequence[float]) -> Mosaic:
        """As sharp as the page can afford."""
        width, height = np.subtract(bounds[2:], bounds[:2])
        finest = min(delivery.pixel_m or 1 for delivery in self.deliveries)
        return self.mosaic(
            bounds, max(finest, math.sqrt(width * height / MOST_PIXELS), max(width, height) / LONGEST_SIDE)
        )

    def chip(self, shape: shapely.Geometry) -> str | None:
        """A landslide in its surroundings."""
        west, south, east, north = shape.bounds
        half = 0.7 * max(east - west, north - south, 100)
        x = (west + east) / 2
        y = (south + north) / 2
        (rgb, valid, _), place = self.mosaic((x - half, y - half, x + half, y + half), 2 * half / (CHIP - 0.5))
        if not valid.any():
            return None
        rgb[~valid] = NO_DATA
        lines, _ = rings(np.array([geodesy.placed(shape, ~place.transform)]))
        cv2.polylines(
            rgb, [np.rint((line - 0.5) * 16).astype(np.int32) for line in lines], True, OUTLINE, 1, cv2.LINE_AA, 4
        )
        return as_jpeg(rgb)


def fill(mosaic: Mosaic, reader: Reader, block: Window) -> None:
    """Where it has no data yet."""
    rgb, valid, _ = read_earlier([reader], mosaic.place, block)
    within = block.slices(mosaic.place.window)
    fresh = valid & ~mosaic.pixels.valid[within]
    cv2.copyTo(rgb, fresh.view(np.uint8), mosaic.pixels.rgb[within])
    mosaic.pixels.valid[within] |= valid


def frame_in(delivery: Delivery, plane: str) -> shapely.Geometry:
    frame = geodesy.placed(shapely.box(0, 0, *delivery.size).segmentize(max(delivery.size) / 8), delivery.transform)
    return shapely.make_valid(geodesy.reprojected(np.array([frame]), delivery.crs or plane, plane)[0])


def as_jpeg(rgb: np.ndarray) -> str:
    _, data = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 78))
    return f"data:image/jpeg;base64,{base64.b64encode(data.tobytes()).decode()}"
