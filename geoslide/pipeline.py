"""The one way from scenes to landslides, for detect, survey and evaluate: plan, examine what is left, merge."""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely
from tqdm import tqdm

from geoslide import boxes as box
from geoslide import tiling
from geoslide.detections import Detections
from geoslide.errors import GeoslideError
from geoslide.inference.model import Model
from geoslide.inventory.placing import onto_scene
from geoslide.merging import EDGE, merge_tiles
from geoslide.options import Options
from geoslide.record import Record
from geoslide.scenes import Scene
from geoslide.scenes.identity import identity
from geoslide.tiling import Window
from geoslide.worker import Block, Outcome

Examine = Callable[[Iterable[Block]], Iterator[tuple[Block, Outcome]]]
BLOCK_HEIGHT = 1500  # working pixels: one row of default tiles, or several of small ones


@dataclass
class Job:
    """One scene's work. `key` changes with anything that could change its tiles' results."""

    scene: Scene
    options: Options
    key: str
    aoi: shapely.Geometry | None  # in working pixels
    error: GeoslideError | None = None

    @classmethod
    def plan(
        cls, scene: Scene, model: Model, options: Options, aoi: gpd.GeoSeries | shapely.Geometry | None = None
    ) -> "Job":
        """`aoi` is a layer, or a shape in working pixels."""
        area = shapely.union_all(onto_scene(aoi, scene)) if isinstance(aoi, gpd.GeoSeries) else aoi
        # Part of the record's format: a change here makes every stored survey run again.
        grid, tiles = scene.grid, [options.tiling, *options.tile_size]
        reading = [identity(scene), scene.source.bands, grid.window, np.round(grid.transform[:6], 12).tolist()]
        running = [options.confidence, options.thorough, options.device, options.precision, *tiles]
        state = json.dumps([reading, model.digest, running, area and area.wkb_hex], default=str)
        return cls(scene, options, hashlib.sha256(state.encode()).hexdigest(), area)

    def tiles(self, record: Record | None = None) -> list[Window]:
        """With an area of interest: the tiles under it, and under the landslides so far seen to reach into it."""
        tiles = tiling.tiles(
            self.scene.grid.width, self.scene.grid.height, self.options.tiling, *self.options.tile_size
        )
        if self.aoi is None:
            return tiles
        wanted = [self.aoi]
        if record:
            boxes = self.merged(record)[0].boxes
            wanted += list(box.polygons(box.grown(boxes[shapely.intersects(self.aoi, box.polygons(boxes))], EDGE)))
        under = shapely.STRtree(box.polygons(np.array(tiles))).query(wanted, "intersects")[1]
        return [tiles[k] for k in np.unique(under)]

    def blocks(self, record: Record) -> list[Block]:
        done = record.windows(self.key)
        left = [] if self.error else [tile for tile in self.tiles(record) if tile not in done]
        return [Block(self.key, self.scene, own) for own in tiling.blocks(left, self.scene.grid.panel, BLOCK_HEIGHT)]

    def merged(self, record: Record) -> tuple[Detections, shapely.Geometry]:
        """The scene's landslides, weak ones included, and the ground that was examined, in working pixels."""
        findings = record.findings(self.key)
        ground = shapely.union_all([finding.ground for finding in findings])
        return merge_tiles(findings, self.scene.grid.width, self.scene.grid.height), ground

    def within_aoi(self, ground: shapely.Geometry) -> shapely.Geometry:
        """An area of interest made of lines or points selects landslides, but has no area to cut to."""
        return ground.intersection(self.aoi) if self.aoi and self.aoi.area else ground


def complete(jobs: Sequence[Job], examine: Examine, record: Record, quiet: bool) -> None:
    """Examines what the record lacks. A scene that fails gets its `error`, and the rest carry on."""
    by_key = {job.key: job for job in jobs}
    style = "{percentage:3.0f}% |{bar}| {n}/{total} tiles, {remaining} left"
    interval = 0.2 if sys.stderr.isatty() else 10
    while blocks := [block for job in jobs for block in job.blocks(record)]:
        total = sum(len(block.windows) for block in blocks)
        with tqdm(total=total, disable=quiet, leave=False, bar_format=style, mininterval=interval) as bar:
            for block, outcome in examine(block for block in blocks if not by_key[block.job].error):
                if isinstance(outcome, GeoslideError):
                    by_key[block.job].error = outcome
                else:
                    record.add(block.job, hashlib.sha256(os.fsencode(block.scene.source.path)).hexdigest(), outcome)
                bar.update(len(block.windows))
        jobs = [job for job in jobs if job.aoi]  # a landslide may reach out of the tiles that were run
