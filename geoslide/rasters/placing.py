"""Between scenes' working pixels and the map."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine

from geoslide.common.errors import GeoslideError
from geoslide.geometry import boxes as box
from geoslide.geometry import geodesy
from geoslide.geometry.tiling import Window

STRAIGHT = 500  # working pixels of an edge that stay straight enough in another CRS


class Footprint(NamedTuple):
    """Where a scene's working pixels lie. It is all that is needed of a scene once its tiles are done."""

    name: str
    crs: str | None  # None for a photo, and for a site's own grid
    transform: Affine  # north up
    window: Window
    resolution: float | None = None  # a working pixel on the ground
    pixel_m: float | None = None  # a stored one
    local_crs: str | None = None
    date: str | None = None


class Placement:
    """Moves many shapes at once. `owner` is the number of the scene that each belongs to."""

    def __init__(self, footprints: Sequence[Footprint]) -> None:
        self.footprints = footprints
        self.crss = list(dict.fromkeys(footprint.crs for footprint in footprints))
        self.crs_number = np.array([self.crss.index(footprint.crs) for footprint in footprints], int)
        transforms = np.array([footprint.transform[:6] for footprint in footprints]).reshape(-1, 6)
        self.scale = transforms[:, [0, 4]]
        self.offset = transforms[:, [2, 5]]
        self.resolution = np.array([footprint.resolution for footprint in footprints], float)  # NaN if unknown

    @cached_property
    def centres(self) -> np.ndarray:
        """Each scene's longitude and latitude."""
        middles = shapely.points([(each.window.width / 2, each.window.height / 2) for each in self.footprints])
        return shapely.get_coordinates(self.on_map(middles, np.arange(len(middles)), geodesy.WGS84))

    @cached_property
    def plane(self) -> str | None:
        """A CRS for all the scenes. Mercator keeps shapes and north at any latitude; its seam goes on the far side."""
        if self.crss == [None]:  # a site's own grid
            return None
        return f"+proj=merc +datum=WGS84 +lon_0={geodesy.mean_longitude(self.centres[:, 0]):.0f}"

    def by_crs(self, owner: np.ndarray) -> Iterator[tuple[str | None, np.ndarray]]:
        numbers = self.crs_number[owner]
        return ((self.crss[number], numbers == number) for number in np.unique(numbers))

    def on_map(self, shapes: np.ndarray, owner: np.ndarray, crs: str | None = None) -> np.ndarray:
        """In `crs`, or else each in its own scene's."""
        points, rows = shapely.get_coordinates(shapes, return_index=True)
        points = points * self.scale[owner[rows]] + self.offset[owner[rows]]
        return self.reprojected(shapely.set_coordinates(shapes.copy(), points), owner, crs)

    def boxes_on_map(self, boxes: np.ndarray, owner: np.ndarray, crs: str | None) -> np.ndarray:
        corners = boxes * np.tile(self.scale[owner], 2) + np.tile(self.offset[owner], 2)
        return self.reprojected(box.polygons(corners), owner, crs)

    def reprojected(self, shapes: np.ndarray, owner: np.ndarray, crs: str | None) -> np.ndarray:
        """From their scenes' own CRS, in place."""
        for own_crs, rows in self.by_crs(owner):
            if own_crs and crs:
                shapes[rows] = geodesy.reprojected(shapes[rows], own_crs, crs)
        return shapes

    def areas_on_map(self, areas: Sequence[shapely.Geometry] | np.ndarray, crs: str | None) -> np.ndarray:
        """One large shape of each scene, whose edges may bend."""
        return self.on_map(shapely.segmentize(areas, STRAIGHT), np.arange(len(areas)), crs)

    def in_pixels(self, shapes: np.ndarray, owner: np.ndarray, crs: str | None) -> np.ndarray:
        shapes = shapes.copy()
        for own_crs, rows in self.by_crs(owner):
            if own_crs and crs:
                shapes[rows] = geodesy.reprojected(shapes[rows], crs, own_crs, near=self.offset[owner[rows], 0])
        points, rows = shapely.get_coordinates(shapes, return_index=True)
        points = (points - self.offset[owner[rows]]) / self.scale[owner[rows]]
        return shapely.set_coordinates(shapes, points)


def onto_scene(layer: gpd.GeoSeries, scene: Footprint) -> np.ndarray:
    """Those of a layer's shapes that lie near a scene, in its working pixels."""
    return near_scene(layer, scene)[1]


def near_scene(layer: gpd.GeoSeries, scene: Footprint) -> tuple[np.ndarray, np.ndarray]:
    """Their rows too. What lies far from the scene, where its CRS may not reach, is cut off."""
    if scene.crs is None and layer.crs is not None:
        raise GeoslideError(
            f"{scene.name} has no georeference, so a layer in {layer.crs.name} cannot be placed on it. "
            "Draw it on the photo, with no CRS."
        )
    if scene.crs is None:
        return np.arange(len(layer)), shapely.make_valid(geodesy.placed(layer.to_numpy(), ~scene.transform))
    if layer.crs is None:
        raise GeoslideError("The vector layer has no CRS. Set it in QGIS, or put its .prj file beside it.")
    crs = layer.crs.srs
    around = geodesy.placed(shapely.box(*scene.window.grown(16)), scene.transform)
    near = bounding_region(around, scene.crs, crs)
    rows = np.sort(layer.sindex.query(near, "intersects"))
    cut = shapely.intersection(layer.iloc[rows].to_numpy(), near)
    cut = shapely.segmentize(cut, 1000 * geodesy.unit(crs))
    on_map = geodesy.reprojected(cut, crs, scene.crs, near=np.full(len(cut), around.centroid.x))
    return rows, shapely.make_valid(geodesy.placed(on_map, ~scene.transform))


def bounding_region(shape: shapely.Geometry, source: str, target: str) -> shapely.Geometry:
    """A shape's bounds in another CRS; in degrees, on each side of the antimeridian. Empty where it does not reach."""
    west, south, east, north = bounds = geodesy.transformer(source, target).transform_bounds(*shape.bounds)
    if not np.isfinite(bounds).all():
        return shapely.Polygon()
    east += 360 * (west > east)
    turns = (-360, 0, 360) if geodesy.parse_crs(target).is_geographic else (0,)
    return shapely.union_all([shapely.box(west + turn, south, east + turn, north) for turn in turns])
