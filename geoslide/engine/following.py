"""A landslide in the area of interest is kept whole, so it is followed out of the area, into other scenes too."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np
import shapely

from geoslide.engine.jobs import Job, merged
from geoslide.engine.record import Record
from geoslide.geometry import boxes as box
from geoslide.geometry.tiling import Window
from geoslide.merging.scenes import MISREGISTRATION, is_cut
from geoslide.merging.views import EDGE
from geoslide.rasters.placing import Placement


def tiles_to_follow(jobs: Sequence[Job], record: Record) -> dict[Job, set[Window]]:
    """The tiles under the landslides that are so far seen to reach into the area of interest."""
    jobs = [job for job in jobs if job.aoi is not None and not job.error]
    neighbours = Neighbours([job for job in jobs if job.scene.crs or job.scene.delivery.local_crs])
    unreached: dict[Job, tuple[np.ndarray, np.ndarray]] = {}  # each scene's boxes, and which of them are cut
    tiles = defaultdict(set)
    pending = deque((job, job.aoi) for job in jobs if job.aoi)
    while pending:
        job, area = pending.popleft()
        if job not in unreached:
            found, ground, _ = merged(job.entry, record)
            unreached[job] = found.boxes, is_cut(found, ground)
        boxes, cut = unreached[job]
        reached = shapely.intersects(area, box.polygons(boxes))
        unreached[job] = boxes[~reached], cut[~reached]
        tiles[job].update(job.tiles(box.polygons(box.grown(boxes[reached], EDGE))))
        for other, beyond in neighbours.touched_by(job, boxes[reached & cut]):
            tiles[other].update(other.tiles(beyond))
            pending.append((other, beyond))
    return tiles


class Neighbours:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        self.numbers = {job: number for number, job in enumerate(jobs)}
        if len(jobs) > 1:
            self.placement = Placement([job.scene.footprint for job in jobs])
            frames = [shapely.box(*job.scene.grid.window) for job in jobs]
            self.frames = shapely.STRtree(self.placement.areas_on_map(frames, self.placement.plane))

    def touched_by(self, job: Job, boxes: np.ndarray) -> list[tuple[Job, shapely.Geometry]]:
        """The other scenes that some boxes of `job` come near, each with that ground in its own pixels."""
        if len(self.jobs) < 2 or job not in self.numbers or not len(boxes):
            return []
        own = self.numbers[job]
        plane = self.placement.plane
        reach = 2 * EDGE + MISREGISTRATION / (job.scene.resolution or 1)
        shapes = self.placement.boxes_on_map(box.grown(boxes, reach), np.full(len(boxes), own), plane)
        shape, scene = self.frames.query(shapes, "intersects")
        there = self.placement.in_pixels(shapes[shape], scene, plane)
        return [(self.jobs[other], shapely.union_all(there[scene == other])) for other in set(scene) - {own}]
