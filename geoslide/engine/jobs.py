"""A job is one scene's work: its tiles, and the key under which the record keeps their results."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from geoslide.common.addresses import printable, unsigned
from geoslide.common.errors import GeoslideError
from geoslide.common.options import Options
from geoslide.engine.record import Entry, Record
from geoslide.geometry import boxes as box
from geoslide.geometry import tiling
from geoslide.geometry.detections import Detections
from geoslide.geometry.tiling import Window
from geoslide.merging.tiles import merge_tiles
from geoslide.models.model import Model
from geoslide.rasters import Pixels, Scene
from geoslide.rasters.dem import open_dems
from geoslide.rasters.earlier import EarlierImagery
from geoslide.rasters.identity import Stamps, stamps
from geoslide.rasters.listing import absolute
from geoslide.rasters.placing import onto_scene

# The area of the smallest landslide that imagery can show.
LEAST_WORKING_PIXELS = 12
LEAST_STORED_PIXELS = 4
Onlooker = Callable[[Window, Pixels], None]  # is shown each tile as it is read, if that is in this process


@dataclass(eq=False)
class Job:
    scene: Scene
    model: Model
    options: Options
    aoi: shapely.Geometry | None  # in working pixels
    stamps: Stamps  # of the scene's files, before any was read
    earlier: tuple[Scene, ...] = ()  # the imagery of --before under it
    onlooker: Onlooker | None = None
    error: GeoslideError | None = None

    @classmethod
    def plan(
        cls,
        scene: Scene,
        model: Model,
        options: Options,
        aoi: gpd.GeoSeries | shapely.Geometry | None = None,
        before: EarlierImagery | None = None,
    ) -> "Job":
        """`aoi` is a layer, or a shape in working pixels."""
        if options.min_area and not scene.resolution:
            raise GeoslideError(f"{scene.name} has no pixel size to measure areas by. Leave out --min-area.")
        area = shapely.union_all(onto_scene(aoi, scene.footprint)) if isinstance(aoi, gpd.GeoSeries) else aoi
        if (before or options.dem) and not (scene.crs or (scene.delivery.local_crs and not options.dem)):
            raise GeoslideError(f"{scene.name} has no place on the Earth. Leave out --before and --dem.")
        earlier = before.under(scene) if before else ()
        return cls(scene, model, options.in_step_with(model.card.window), area, stamps_of([scene, *earlier]), earlier)

    @cached_property
    def key(self) -> str:
        """Changes with anything that could change the tiles' results."""
        return self.key_of([(unsigned(path), stamp) for path, stamp in self.stamps])

    def key_of(self, stamps: Stamps) -> str:
        """Part of the record's format: a change here makes every stored survey run again."""
        options = self.options
        grid = self.scene.grid
        files = [(path, stamp or uuid.uuid4().hex) for path, stamp in stamps]  # no telling: never use old results
        reading = [files, self.scene.delivery.band_numbers, grid.window, np.round(grid.transform[:6], 12).tolist()]
        running: list[object] = [options.confidence, options.thorough, options.device, options.precision]
        running += [options.tiling, *options.tile_size]
        running += [os.fspath(options.mask).partition("|")[2]] if options.mask else []  # its layer
        running += [options.pixel_size] if options.pixel_size else []
        running += ["before"] if options.before else []
        area = self.aoi.wkb_hex if self.aoi else self.aoi
        state = json.dumps([reading, self.model.digest, running, area], default=str)
        return hashlib.sha256(state.encode()).hexdigest()

    def adopt_old_tiles(self, record: Record) -> None:
        """A record of format 1 keeps tiles under the whole address, signature and all, and knows no vendor's mask."""
        masks = [] if self.options.mask else [mask.path for mask in self.scene.delivery.masks]
        old_key = self.key_of([(path, stamp) for path, stamp in self.stamps if path not in masks])
        if old_key != self.key:
            record.rename(old_key, self.key, self.entry.scene)

    @cached_property
    def entry(self) -> Entry:
        path = self.scene.delivery.path
        return Entry(
            scene=scene_hash(path),
            job=self.key,
            path=printable(path),
            file=printable(self.scene.delivery.files[0]),
            footprint=self.scene.footprint,
            aoi=self.aoi,
            model=self.model.name,
            classes=self.model.card.classes,
            threshold=self.model.threshold(self.options.confidence),
            least_pixels=self.least_pixels(),
            compared=bool(self.options.before),
            keep_old=self.options.keep_old,
            dem=self.options.dem and absolute(os.fspath(self.options.dem)),
            min_slope=self.options.min_slope,
        )

    def least_pixels(self) -> float:
        if self.options.min_area is None:
            return max(LEAST_WORKING_PIXELS, LEAST_STORED_PIXELS * self.scene.enlargement**2)
        return self.options.min_area / (self.scene.resolution or 1) ** 2

    def has_changed(self) -> bool:
        """Whether the scene's files were rewritten since the job was planned."""
        now = dict(stamps_of([self.scene, *self.earlier]))
        return any(stamp and now.get(path) not in (stamp, None) for path, stamp in self.stamps)

    def tiles(self, under: shapely.Geometry | np.ndarray | None = None) -> list[Window]:
        """Those under some shapes; by default, under the area of interest."""
        grid = self.scene.grid
        tiles = tiling.tiles(grid.width, grid.height, self.options.tiling, *self.options.tile_size)
        under = self.aoi if under is None else under
        if under is None:
            return tiles
        _, rows = shapely.STRtree(box.polygons(np.array(tiles))).query(np.atleast_1d(under), "intersects")
        return [tiles[row] for row in np.unique(rows)]


def stamps_of(scenes: Sequence[Scene]) -> Stamps:
    return [stamp for scene in scenes for stamp in stamps(scene.delivery)]


def open_extras(options: Options) -> EarlierImagery | None:
    """Opens --dem too, so that a fault in it shows before the work."""
    if options.dem:
        open_dems(options.dem)
    return EarlierImagery(options) if options.before else None


def scene_hash(path: str) -> str:
    return hashlib.sha256(os.fsencode(unsigned(path))).hexdigest()


class Merged(NamedTuple):
    """In a scene's working pixels."""

    found: Detections  # weak ones included
    ground: shapely.Geometry  # that was examined
    cloud: shapely.Geometry


def merged(entry: Entry, record: Record) -> Merged:
    results = record.results(entry.job)
    ground = shapely.union_all([result.ground for result in results])
    cloud = shapely.union_all([result.cloud for result in results])
    return Merged(merge_tiles(results, entry.footprint.window), ground, cloud.difference(ground) if cloud else cloud)


def within_aoi(ground: shapely.Geometry, aoi: shapely.Geometry | None) -> shapely.Geometry:
    """An area of interest made of lines or points selects landslides, but has no area to cut to."""
    if aoi is None or (aoi and not aoi.area):
        return ground
    return ground.intersection(aoi)
