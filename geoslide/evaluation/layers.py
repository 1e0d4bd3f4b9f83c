"""A layer of detections and an inventory as one case."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from affine import Affine

from geoslide.common.errors import GeoslideError
from geoslide.evaluation.cases import Case
from geoslide.geometry import boxes as box
from geoslide.geometry import geodesy
from geoslide.geometry.detections import Detections
from geoslide.geometry.shapes import is_box
from geoslide.vectors import reading
from geoslide.vectors.inventories import column, read_inventory, values
from geoslide.vectors.reading import in_plane, united_in_plane

FARTHEST = 100_000  # metres between the two layers; any more, and one of them is misplaced


def compare_layers(detections: reading.Layer, inventory: reading.Layer, aoi: reading.Layer | None) -> Case:
    """In the inventory's UTM zone. With no area of interest, the area is the convex hull of both layers."""
    found, found_points, _ = read_inventory(detections)
    if len(found_points) and not len(found):
        raise GeoslideError(f"{reading.label(detections)} holds points. Give detections as polygons or boxes.")
    found = found.reset_index(drop=True)
    truth, points, _ = read_inventory(inventory)
    mapped = reading.read_aoi(aoi)
    scores = confidences(found, reading.label(detections)).sort_values(ascending=False, kind="stable")
    found = found.loc[scores.index]
    crs = common_plane(
        [
            layer
            for layer in (truth.geometry, points.geometry, found.geometry, mapped)
            if layer is not None and len(layer)
        ]
    )
    true_shapes = in_plane(truth.geometry, crs)
    shapes = in_plane(found.geometry, crs)
    true_points = in_plane(points.geometry, crs)
    check_near(np.concatenate((true_shapes, true_points)), shapes)

    area = None if mapped is None else united_in_plane(mapped, crs)
    examined = area or hull_of(np.concatenate((true_shapes, true_points, shapes)))
    outlines = shapely.to_wkb(shapes)
    outlines[is_box(shapes)] = None
    classes = values(found, "class")
    case = Case(
        truth=true_shapes,
        classes=values(truth, "class"),
        outlined=~is_box(true_shapes),
        found=Detections(shapely.bounds(shapes), scores.to_numpy(float), classes, outlines),
        km2=examined.area / 1e6 if crs else None,
        transform=Affine.identity(),
        crs=crs,
        points=true_points,
        metres=1 if crs else None,
    )
    return case.within(area)


def hull_of(shapes: np.ndarray) -> shapely.Geometry:
    """Through one line, as a collection of all the shapes or of their points would take far more memory."""
    points = shapely.get_coordinates(shapes)
    return shapely.linestrings(points).convex_hull if len(points) > 1 else shapely.Polygon()


def confidences(found: gpd.GeoDataFrame, name: str) -> pd.Series:
    """A feature with none was drawn by the user, and is certain."""
    key = column(found, "confidence")
    if not key:
        return pd.Series(1.0, found.index)
    scores = pd.to_numeric(found[key], errors="coerce")
    odd = found[key].notna() & ~scores.between(0, 1)
    if odd.any():
        raise GeoslideError(f"{name} has the confidence {found[key][odd].iloc[0]!r}. Give numbers from 0 to 1.")
    return scores.fillna(1)


def common_plane(layers: list[gpd.GeoSeries]) -> str | None:
    """The UTM zone of the first layer's middle, also across the antimeridian."""
    if len({layer.crs is None for layer in layers}) > 1:
        raise GeoslideError(
            "One of the layers has no CRS, and another has. Set it in QGIS, or put its .prj file beside it."
        )
    if not layers or not layers[0].crs:
        return None
    lon, lat = shapely.get_coordinates(layers[0].representative_point().to_crs(geodesy.WGS84).to_numpy()).T
    zone = int((geodesy.mean_longitude(lon) + 180) // 6) % 60
    return f"EPSG:{(32601 if lat.mean() >= 0 else 32701) + zone}"


def check_near(truth: np.ndarray, found: np.ndarray) -> None:
    if not len(truth) or not len(found):
        return
    around_truth = box.grown(shapely.total_bounds(truth)[None], FARTHEST)
    if not box.areas(box.common(around_truth, shapely.total_bounds(found)[None]))[0] > 0:
        raise GeoslideError("The detections and the inventory lie over 100 km apart. Check the files and their CRSs.")
