"""Between scenes' working pixels and the map."""

from collections.abc import Iterator, Sequence

import geopandas as gpd
import numpy as np
import shapely

from geoslide import geodesy
from geoslide.errors import GeoslideError
from geoslide.scenes import Scene


class Placement:
    """Moves many shapes at once. `owner` is the number of the scene that each belongs to."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.scenes = scenes
        self.crss = list(dict.fromkeys(scene.crs for scene in scenes))
        self.crs_number = np.array([self.crss.index(scene.crs) for scene in scenes], int)
        transforms = np.array([scene.grid.transform[:6] for scene in scenes]).reshape(-1, 6)
        self.scale, self.offset = transforms[:, [0, 4]], transforms[:, [2, 5]]  # working grids are north up

    def by_crs(self, owner: np.ndarray) -> Iterator[tuple[str | None, np.ndarray]]:
        numbers = self.crs_number[owner]
        return ((self.crss[number], numbers == number) for number in np.unique(numbers))

    def on_map(self, shapes: np.ndarray, owner: np.ndarray, crs: str | None = None) -> np.ndarray:
        """In `crs`, or else each in its own scene's."""
        points, rows = shapely.get_coordinates(shapes, return_index=True)
        shapes = shapely.set_coordinates(shapes.copy(), points * self.scale[owner[rows]] + self.offset[owner[rows]])
        for own, rows in self.by_crs(owner):
            if own and crs:
                shapes[rows] = geodesy.reprojected(shapes[rows], own, crs)
        return shapes

    def in_pixels(self, shapes: np.ndarray, owner: np.ndarray, crs: str) -> np.ndarray:
        shapes = shapes.copy()
        for own, rows in self.by_crs(owner):
            shapes[rows] = geodesy.reprojected(shapes[rows], crs, own or crs, near=self.offset[owner[rows], 0])
        points, rows = shapely.get_coordinates(shapes, return_index=True)
        return shapely.set_coordinates(shapes, (points - self.offset[owner[rows]]) / self.scale[owner[rows]])


def onto_scene(shapes: gpd.GeoSeries, scene: Scene) -> np.ndarray:
    """A layer's shapes in working pixels. What lies far from the scene, where its CRS may not reach, is cut off."""
    crs, transform, pixels = shapes.crs, scene.grid.transform, shapes.to_numpy()
    if scene.crs is None and crs is not None:
        raise GeoslideError(
            f"{scene.name} has no georeference, so a layer in {crs.name} cannot be placed on it. "
            "Draw it on the photo, with no CRS."
        )
    if scene.crs and crs is None:
        raise GeoslideError("The vector layer has no CRS. Set it in QGIS, or put its .prj file beside it.")
    if scene.crs:
        around = geodesy.placed(shapely.box(*scene.grid.window.grown(16)), transform)
        west, south, east, north = geodesy.transformer(scene.crs, crs.srs).transform_bounds(*around.bounds)
        if not np.isfinite((west, south, east, north)).all():
            return np.full(len(pixels), shapely.Polygon())
        east += 360 * (west > east)
        near = shapely.union_all(
            [
                shapely.box(west + turn, south, east + turn, north)
                for turn in ((-360, 0, 360) if crs.is_geographic else (0,))
            ]
        )
        inside, pixels = shapes.sindex.query(near, "intersects"), np.full(len(pixels), shapely.Polygon())
        cut = shapely.segmentize(shapely.intersection(shapes.to_numpy()[inside], near), 1000 * geodesy.unit(crs.srs))
        pixels[inside] = geodesy.reprojected(cut, crs.srs, scene.crs, near=np.full(len(cut), around.centroid.x))
    return shapely.make_valid(geodesy.placed(pixels, ~transform))
