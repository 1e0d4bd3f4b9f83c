"""Landslides on a grid: how many, and what share of the examined ground they cover."""

import math

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoslide.common.errors import UsageError
from geoslide.geometry.shapes import patches

CELLS_ACROSS = 20  # about, by default
MOST_CELLS = 250_000


def default_cell(area: shapely.Geometry) -> float:
    """A round number of metres."""
    rough = max(20, math.sqrt(area.area) / CELLS_ACROSS)
    power = 10 ** math.floor(math.log10(rough))
    return min((step * power for step in (1, 2, 2.5, 5, 10)), key=lambda size: abs(math.log(size / rough)))


def density(
    landslides: gpd.GeoDataFrame, examined: shapely.Geometry | None, shown: shapely.Geometry, cell: float
) -> gpd.GeoDataFrame:
    """A row for each cell that has landslides, or lies in `shown`. Its fields are null where nothing is known."""
    shapes = landslides.geometry.to_numpy()
    if shown.area / cell**2 > MOST_CELLS:
        raise UsageError(f"--cell {cell:g} would make over {MOST_CELLS:,} cells. Give a larger one.")
    homes = shapely.get_coordinates(shapely.point_on_surface(shapes)) // cell
    corners = np.concatenate((homes, cells_under(np.concatenate((shapely.get_parts(shown), shapes)), cell)))
    corners, number = np.unique(corners, axis=0, return_inverse=True)
    cells = shapely.box(*(corners * cell).T, *((corners + 1) * cell).T)
    count = np.bincount(number[: len(homes)], minlength=len(cells))

    # A box stands for its outline's area. Ground in two outlines counts once.
    shares = np.nan_to_num(landslides["area_m2"].to_numpy() / np.maximum(shapely.area(shapes), 1e-9))
    ground = shapes if (shares < 0.99).any() else patches(shapes)
    shares = shares if ground is shapes else np.ones(len(ground))
    pieces, piece_of, in_cell = cut_by(ground, cells)
    area = np.bincount(in_cell, shapely.area(pieces) * shares[piece_of], len(cells))

    known = np.full(len(cells), np.nan)
    if examined is not None:
        parts, _, part_in = cut_by(shapely.get_parts(examined), cells)
        known = np.bincount(part_in, shapely.area(parts), len(cells))
        shapely.prepare(examined)
        beyond = ~shapely.covers(examined, pieces)  # a landslide is ground that someone has examined
        outside = shapely.area(shapely.difference(pieces[beyond], examined))
        known = known + np.bincount(in_cell[beyond], outside, len(cells))
    has_news = (known > 0) | (count > 0) | (area > 0)
    columns = {
        "count": pd.array(np.where(has_news, count, np.nan), "Int32"),
        "area_m2": np.where(has_news, area, np.nan).round(1),
        "percent": (100 * area / np.where(known > 0, known, np.nan)).round(4),
    }
    shapely.prepare(shown)
    wanted = has_news | (shapely.intersects(shown, cells) & ~shapely.touches(shown, cells))
    return gpd.GeoDataFrame(columns, geometry=cells, crs=landslides.crs)[wanted].reset_index(drop=True)


def cells_under(shapes: np.ndarray, cell: float) -> np.ndarray:
    """The column and row of each cell under each shape's box."""
    spans = np.unique(shapely.bounds(shapes[~shapely.is_empty(shapes)]).reshape(-1, 4) // cell, axis=0)
    grids = [np.mgrid[x0 : x1 + 1, y0 : y1 + 1].reshape(2, -1).T for x0, y0, x1, y1 in spans]
    return np.concatenate([np.zeros((0, 2)), *grids])


def cut_by(shapes: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pieces of shapes in cells, with each one's shape and its cell."""
    shape, cell = shapely.STRtree(cells).query(shapes, "intersects")
    pieces = shapes[shape]
    shared = np.bincount(shape)[shape] > 1
    shapely.prepare(pieces[shared])
    full = shared & shapely.covers(np.where(shared, pieces, None), cells[cell])
    pieces[shared & ~full] = shapely.intersection(pieces[shared & ~full], cells[cell[shared & ~full]])
    pieces[full] = cells[cell[full]]
    return pieces, shape, cell
