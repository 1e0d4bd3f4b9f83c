"""`geoslide.detect`: one scene in, its landslides out."""

import logging
from contextlib import closing
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np

from geoslide import geodesy
from geoslide.errors import GeoslideError
from geoslide.files import PathLike, check_writable
from geoslide.inference.model import load_model
from geoslide.inventory import reading, writing
from geoslide.inventory.placing import Placement
from geoslide.inventory.table import table
from geoslide.options import Options
from geoslide.pipeline import Job, complete
from geoslide.record import recording
from geoslide.scenes import open_scene
from geoslide.worker import Worker

log = logging.getLogger(__name__)


def detect(
    scene: PathLike,
    output: PathLike | None = None,
    *,
    preview: PathLike | None = None,
    overwrite: bool = False,
    quiet: bool = True,
    **options: Any,
) -> gpd.GeoDataFrame:
    """The landslides in a scene, in its CRS and by falling confidence. Also writes them to `output`, if given.

    `options` are the command's: model, confidence, geometry, device, precision, tiling, tile, overlap, resolution,
    thorough, bands, crs and aoi. The result's `attrs` hold `examined_km2` and `resolution_m`.
    """
    settings = Options(**options)
    path, picture = (Path(name) if name else None for name in (output, preview))
    if path:
        check_writable(path, writing.DRIVERS, overwrite)
    if picture:
        check_writable(picture, (".png",), overwrite)
    model = load_model(settings.model)
    opened = open_scene(scene, settings, model.card.resolution)
    if picture and str(picture.absolute()) in opened.files:
        raise GeoslideError(f"{picture} is the scene itself. Give --preview another name.")
    if path:
        writing.check_format(path, opened.crs)
    job = Job.plan(opened, model, settings, reading.read_aoi(settings.aoi))
    if job.aoi is not None and not job.tiles():
        raise GeoslideError(f"The area of interest does not overlap {opened.name}. Check its place and its CRS.")

    with recording(path) as record:
        with closing(Worker(model, settings)) as worker:
            log.info("Running %s on %s.", model.name, worker.description)
            complete([job], worker.examine, record, quiet)
        if job.error:
            raise job.error
        found, ground = job.merged(record)
        if ground.is_empty:
            log.warning(
                "%s has no valid pixels%s, so nothing was examined.", opened.name, " in that area" if job.aoi else ""
            )
        frame = table(found, np.zeros(len(found), int), Placement([opened]), [job.aoi], model, settings, opened.crs)
        examined = geodesy.placed(job.within_aoi(ground), opened.grid.transform)
        frame.attrs = {
            "examined_km2": geodesy.area_km2(examined, opened.crs) if opened.crs else None,
            "resolution_m": opened.resolution,
            "has_data": not ground.is_empty,
        }
        if path:
            writing.write(path, {"landslides": frame}, settings.geometry)
        if picture:
            from geoslide.inventory.preview import draw_preview  # matplotlib takes a while to load

            draw_preview(picture, frame, scene, settings, job.scene, job.aoi)
    return frame
