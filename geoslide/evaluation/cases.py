"""What is compared: detections and mapped landslides in one plane, from two layers or from a model on examples."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from affine import Affine

from geoslide import boxes as box
from geoslide import geodesy
from geoslide.datasets import Example, labels
from geoslide.detections import Detections
from geoslide.errors import GeoslideError
from geoslide.inference.model import Model
from geoslide.inventory import reading
from geoslide.options import Options
from geoslide.pipeline import Job, complete
from geoslide.record import recording
from geoslide.worker import Worker

LOWEST = 0.02  # confidence from which a model's precision and recall are traced


@dataclass(frozen=True)
class Case:
    """One image or layer. `found` is sorted by falling confidence, and its classes are names."""

    truth: np.ndarray
    classes: np.ndarray
    outlined: np.ndarray
    found: Detections
    km2: float | None
    transform: Affine  # from the plane to the map
    crs: str | None
    pixel: float = 1  # the unit of COCO's small, medium and large, in the plane
    name: str = ""
    source: str = ""
    offered: Sequence[str] = ()  # the model's classes

    @cached_property
    def boxes(self) -> np.ndarray:
        return shapely.bounds(self.truth).reshape(-1, 4)

    def within(self, area: shapely.Geometry | None) -> "Case":
        """Landslides and detections alike count where the middle of their box is."""
        if area is None:
            return self
        true, found = (
            shapely.contains_xy(area, *((b[:, :2] + b[:, 2:]) / 2).T) for b in (self.boxes, self.found.boxes)
        )
        return replace(
            self,
            truth=self.truth[true],
            classes=self.classes[true],
            outlined=self.outlined[true],
            found=self.found[found],
        )


def run_model(examples: Sequence[Example], model: Model, options: Options, quiet: bool = True) -> list[Case]:
    options = replace(options, confidence=min(LOWEST, options.confidence or 1))
    jobs, cases = [Job.plan(example.scene, model, options, example.area) for example in examples], []
    with recording(None) as record:
        with closing(Worker(model, options)) as worker:
            complete(jobs, worker.examine, record, quiet)
        for example, job in zip(examples, jobs):
            if job.error:
                raise job.error
            (found, ground), scene = job.merged(record), job.scene
            found = replace(found, classes=np.array(model.card.classes, object)[found.classes])
            km2 = job.within_aoi(ground).area * scene.resolution**2 / 1e6 if scene.resolution else None
            pixel = abs(scene.stored_transform.determinant / scene.grid.transform.determinant) ** 0.5
            found, place = found[found.scores >= options.confidence], (scene.grid.transform, scene.crs)
            case = Case(
                example.shapes,
                example.classes,
                example.outlined,
                found,
                km2,
                *place,
                pixel,
                scene.name,
                example.source,
                model.card.classes,
            )
            cases.append(case.within(example.area))
    return cases


def compare_layers(detections: reading.Layer, inventory: reading.Layer, aoi: reading.Layer | None) -> Case:
    """In the inventory's UTM zone. With no area of interest, the area is the convex hull of both layers."""
    found, truth, mapped = reading.read_layer(detections), reading.read_layer(inventory), reading.read_aoi(aoi)
    key = labels.column(found, "confidence")
    scores = pd.to_numeric(found[key], errors="coerce") if key else pd.Series(1.0, found.index)
    if key and (odd := (scores.isna() & found[key].notna()) | (scores < 0) | (scores > 1)).any():
        raise GeoslideError(
            f"{reading.label(detections)} has the confidence {found[key][odd].iloc[0]!r}. Give numbers from 0 to 1."
        )
    scores = scores.fillna(1)  # drawn by the user
    found = found.loc[(scores := scores.sort_values(ascending=False, kind="stable")).index]
    layers = [layer for layer in (truth.geometry, found.geometry, mapped) if layer is not None and len(layer)]
    if len({layer.crs is None for layer in layers}) > 1:
        raise GeoslideError(
            "One of the layers has no CRS, and another has. Set it in QGIS, or put its .prj file beside it."
        )
    crs = utm_zone(layers[0]) if layers and layers[0].crs else None

    def flat(layer: gpd.GeoSeries) -> np.ndarray:
        return shapely.make_valid((layer.to_crs(crs) if crs and len(layer) else layer).to_numpy(), method="structure")

    true, shapes = flat(truth.geometry), flat(found.geometry)
    for layer, source in ((true, inventory), (shapes, detections)):
        if len(layer) and not shapely.area(layer).any():
            raise GeoslideError(f"{reading.label(source)} holds points or lines. Give landslides as polygons or boxes.")
    area = (
        None
        if mapped is None
        else shapely.union_all(flat(mapped.segmentize(1000 * geodesy.unit(mapped.crs.srs)) if mapped.crs else mapped))
    )
    hull = area or shapely.multipoints(shapely.get_coordinates(np.concatenate((true, shapes)))).convex_hull
    outlines = shapely.to_wkb(shapes)
    outlines[labels.is_box(shapes)] = None
    detected = Detections(
        shapely.bounds(shapes), scores.to_numpy(float), np.array(labels.kinds_in(found), object), outlines
    )
    case = Case(
        true,
        np.array(labels.kinds_in(truth), object),
        ~labels.is_box(true),
        detected,
        hull.area / 1e6 if crs else None,
        Affine.identity(),
        crs,
    ).within(area)
    if len(true) and len(shapes):
        extents = shapely.total_bounds(true)[None], shapely.total_bounds(shapes)[None]
        if not box.areas(box.common(box.grown(extents[0], 100_000), extents[1]))[0] > 0:
            raise GeoslideError(
                "The detections and the inventory lie over 100 km apart. Check the files and their CRSs."
            )
    return case


def utm_zone(layer: gpd.GeoSeries) -> str:
    """Of its middle, also across the antimeridian."""
    lon, lat = shapely.get_coordinates(layer.representative_point().to_crs(geodesy.WGS84).to_numpy()).T
    middle = geodesy.mean_longitude(lon)
    return f"EPSG:{(32601 if lat.mean() >= 0 else 32701) + int((middle + 180) // 6) % 60}"
