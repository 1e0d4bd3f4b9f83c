"""Slope, aspect and heights of landslides, from a DEM."""

import math

import cv2
import numpy as np
import shapely

from geoslide.geometry import boxes as box
from geoslide.geometry import geodesy
from geoslide.geometry.shapes import moved, painted
from geoslide.geometry.tiling import Window
from geoslide.rasters.dem import Dem

FIELDS = ("slope_deg", "aspect_deg", "top_m", "toe_m")
AROUND = 30.0  # metres around a landslide in which its steepest slope is sought
COARSEST = 35.0  # metres: a coarser DEM flattens slopes too much to rule anything out
CELL = 512  # DEM pixels: the landslides in a square of this side are measured at once


def terrain(shapes: np.ndarray, crs: str, dems: list[Dem]) -> np.ndarray:
    """A row for each shape: FIELDS, NaN where the DEM cannot tell; then the steepest slope that it shows on or
    around it; and 1 if it would have shown any steeper one."""
    rows = np.full((len(shapes), len(FIELDS) + 2), np.nan)
    for dem in dems:
        todo = np.flatnonzero(np.isnan(rows[:, 0]))
        on_dem = geodesy.reprojected(shapes[todo], crs, dem.crs, near=np.full(len(todo), dem.transform.c))
        covered = np.unique(dem.frames.query(on_dem)[0])
        in_pixels = geodesy.placed(on_dem[covered], ~dem.transform)
        for own in box.by_square(shapely.bounds(in_pixels), CELL):
            rows[todo[covered[own]]] = measured(in_pixels[own], dem)
    return rows


def measured(shapes: np.ndarray, dem: Dem) -> np.ndarray:
    """From the pixels inside each shape, and from the points of its outline, as it may be smaller than a pixel."""
    bounds = shapely.total_bounds(shapes)
    centre = dem.transform @ tuple(box.centres(bounds[None])[0])
    frame = geodesy.local_frames(dem.crs, *np.array(centre)[:, None])[2][0]
    steps = frame @ np.diag((dem.transform.a, dem.transform.e))  # metres east and north of a column and a row
    reach = np.ceil(AROUND / np.hypot(*steps) - 0.05).astype(int)
    window = Window(*map(math.floor, bounds)).grown(int(reach.max()) + 4)
    heights = dem.read(window)
    down_rows, along_columns = np.gradient(heights)
    east, north = np.tensordot(np.linalg.inv(steps).T, (along_columns, down_rows), 1).astype(np.float32)
    slope = np.degrees(np.arctan(np.hypot(east, north)))
    around = np.ones(2 * reach[::-1] + 1, np.uint8)

    shapes = moved(shapes, (-window.x0, -window.y0))
    labels = painted(shapes, (window.width, window.height))
    rows, columns = np.nonzero(labels)
    inner = np.column_stack((columns, rows)) + 0.5
    inner_owner = labels[rows, columns].astype(int) - 1
    rim, rim_owner = shapely.get_coordinates(shapes, return_index=True)
    owner = np.concatenate((inner_owner, rim_owner))
    weights = np.concatenate((np.ones(len(inner)), 4 / np.bincount(rim_owner)[rim_owner]))

    def at_points(field: np.ndarray) -> np.ndarray:
        return np.concatenate((field[rows, columns], interpolated(field, rim)))

    def mean(field: np.ndarray) -> np.ndarray:
        values = at_points(field)
        known = np.bincount(owner, weights * np.isfinite(values))
        enough = known > np.bincount(owner, weights) / 2
        return np.bincount(owner, weights * np.nan_to_num(values)) / np.where(enough, known, np.nan)

    def highest(values: np.ndarray) -> np.ndarray:
        result = np.full(len(shapes), np.nan)
        np.fmax.at(result, owner, values)
        return result

    def highest_around(field: np.ndarray) -> np.ndarray:
        grown = cv2.dilate(field, around)
        return highest(np.concatenate((grown[rows, columns], grown[tuple(rim.astype(int).T[::-1])])))

    mean_slope = mean(slope)
    aspect = np.where(mean_slope > 0, np.degrees(np.arctan2(-mean(east), -mean(north))).round(1) % 360, np.nan)
    # Painting takes in pixels that the outline only touches, which lie higher or lower than any part of it.
    levels = at_points(heights)
    levels[: len(inner)][cv2.erode(labels, np.ones((3, 3), np.uint8))[rows, columns] == 0] = np.nan
    complete = (highest_around(np.isnan(slope).view(np.uint8)) == 0) & (dem.pixel_m <= COARSEST)
    fields = np.column_stack((mean_slope, aspect, highest(levels), -highest(-levels))).round(1)
    fields[np.isnan(mean_slope)] = np.nan
    return np.column_stack((fields, highest_around(np.nan_to_num(slope)), complete))


def interpolated(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    corner, share = np.divmod(points - 0.5, 1)
    x, y = corner.astype(int).T
    across, down = share.T
    upper = field[y, x] * (1 - across) + field[y, x + 1] * across
    lower = field[y + 1, x] * (1 - across) + field[y + 1, x + 1] * across
    return upper * (1 - down) + lower * down
