"""What is compared: detections and mapped landslides in one plane, here from a model on examples."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import shapely
from affine import Affine

from geoslide.common.options import Options
from geoslide.common.progress import Progress, silent
from geoslide.datasets import Example
from geoslide.datasets.examples import no_shapes
from geoslide.engine.jobs import Job, merged, open_extras, within_aoi
from geoslide.engine.record import recording
from geoslide.engine.running import complete
from geoslide.geometry import boxes as box
from geoslide.geometry.detections import Detections
from geoslide.inventory.filtering import filtered
from geoslide.models.model import Model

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
    metres: float | None = None  # the plane's unit on the ground
    name: str = ""
    source: str = ""
    offered: Sequence[str] = ()  # the model's classes
    ignored: np.ndarray = field(default_factory=no_shapes)
    points: np.ndarray = field(default_factory=no_shapes)

    @cached_property
    def boxes(self) -> np.ndarray:
        return shapely.bounds(self.truth).reshape(-1, 4)

    def within(self, area: shapely.Geometry | None) -> "Case":
        """Landslides and detections alike count where the middle of their box is."""
        if area is None:
            return self
        true = shapely.contains_xy(area, *box.centres(self.boxes).T)
        found = shapely.contains_xy(area, *box.centres(self.found.boxes).T)
        return replace(
            self,
            truth=self.truth[true],
            classes=self.classes[true],
            outlined=self.outlined[true],
            found=self.found[found],
            points=self.points[shapely.intersects(area, self.points)],
        )


def run_model(examples: Sequence[Example], model: Model, options: Options, progress: Progress = silent) -> list[Case]:
    lowest = min(LOWEST, options.confidence or 1)
    before = open_extras(options)
    options = replace(options, confidence=lowest)
    jobs = [Job.plan(example.scene, model, options, example.area, before) for example in examples]
    cases = []
    with recording(None) as record:
        complete(jobs, record, progress, level=logging.DEBUG)
        for example, job in zip(examples, jobs):
            if job.error:
                raise job.error
            found, ground, cloud = merged(job.entry, record)
            found = found[found.scores >= lowest]
            found = replace(found, classes=np.array(model.card.classes, object)[found.classes])
            scene = job.scene
            examined = within_aoi(ground, job.aoi).area
            visible = ~shapely.intersects(cloud, shapely.point_on_surface(example.shapes))
            case = Case(
                truth=example.shapes[visible],
                classes=example.classes[visible],
                outlined=example.outlined[visible],
                found=found[filtered(found, np.zeros(len(found), int), [job.entry]).keep],
                km2=examined * scene.resolution**2 / 1e6 if scene.resolution else None,
                transform=scene.grid.transform,
                crs=scene.crs,
                pixel=scene.enlargement,
                metres=scene.resolution,
                name=scene.name,
                source=example.source,
                offered=model.card.classes,
                ignored=example.ignored,
                points=example.points[~shapely.intersects(cloud, example.points)],
            )
            cases.append(case.within(example.area))
    return cases
