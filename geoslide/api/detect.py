"""`geoslide.detect`: a survey of one scene, which keeps no record once it is done."""

import logging
from pathlib import Path

import geopandas as gpd

from geoslide.api.publishing import check_inputs_are_safe, check_on_earth, checked_outputs, publish, write_report
from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike
from geoslide.common.options import MIN_SLOPE, Bands, Crs, Geometry, Options, Precision, Resolution, Tiling
from geoslide.common.progress import Progress, reporting
from geoslide.engine.jobs import Job, open_extras
from geoslide.engine.record import recording
from geoslide.engine.running import complete
from geoslide.inventory import writing
from geoslide.inventory.assembling import assemble
from geoslide.inventory.probability import check_has_mask, write_probability
from geoslide.models.model import load_model
from geoslide.rasters import open_scene
from geoslide.reports.thumbnail import Thumbnail
from geoslide.vectors.reading import Layer, read_aoi

log = logging.getLogger(__name__)


def detect(
    scene: PathLike,
    output: PathLike | None = None,
    *,
    report: PathLike | None = None,
    preview: PathLike | None = None,
    probability: PathLike | None = None,
    model: PathLike = "default",
    confidence: float | None = None,
    geometry: Geometry = "box",
    min_area: float | None = None,
    before: PathLike | None = None,
    keep_old: bool = False,
    dem: PathLike | None = None,
    min_slope: float = MIN_SLOPE,
    thorough: bool = False,
    aoi: Layer | None = None,
    resolution: Resolution | None = None,
    bands: Bands | None = None,
    crs: Crs | None = None,
    pixel_size: float | None = None,
    mask: PathLike | None = None,
    tiling: Tiling = "overlap",
    tile: int | None = None,
    overlap: int | None = None,
    device: str = "auto",
    precision: Precision = "auto",
    overwrite: bool = False,
    quiet: bool = True,
    progress: Progress | None = None,
) -> gpd.GeoDataFrame:
    """The landslides in a scene, in its CRS and by falling confidence. Also writes them to `output`, if given.

    The keywords are the command's options. The result's `attrs` hold `examined_km2` and `resolution_m`.
    """
    options = Options.among(locals())
    path, page, picture, raster = checked_outputs(output, report, preview, probability, overwrite)
    job = plan(scene, options)
    check_inputs_are_safe([path, page, picture, raster], [job], options)
    if path:
        writing.check_format(path, bool(job.scene.crs))
    if page:
        check_on_earth([job], "--report")
    thumbnail = Thumbnail(job.scene.grid.window, job.tiles()) if picture and job.aoi is None else None
    job.onlooker = thumbnail.add if thumbnail else None

    with recording(path) as record:
        job.adopt_old_tiles(record)
        with reporting(progress, quiet) as report_progress:
            complete([job], record, report_progress)
        if job.error:
            raise job.error
        inventory = assemble([job.entry], [], record, geometry)

        def draw(staged: Path) -> None:
            from geoslide.reports.preview import draw_preview  # matplotlib takes a while to load

            is_whole = thumbnail and not thumbnail.missing  # a resumed run does not read every tile
            draw_preview(staged, inventory.landslides, job.scene, job.aoi, job.earlier, thumbnail if is_whole else None)

        def draw_report(staged: Path) -> None:
            outlines = inventory if geometry == "outline" else assemble([job.entry], [], record, geometry, "outline")
            write_report(staged, outlines, [job], options)

        drawings = {page: draw_report, picture: draw, raster: lambda staged: write_probability(staged, [job], record)}
        publish(inventory, path, drawings, geometry, overwrite)
    if not inventory.landslides.attrs["has_data"]:
        log.warning(
            "%s has no valid pixels%s, so nothing was examined.", job.scene.name, " in that area" * bool(job.aoi)
        )
    return inventory.landslides


def plan(scene: PathLike, options: Options) -> Job:
    model = load_model(options.model)
    check_has_mask(model, options)
    job = Job.plan(
        open_scene(scene, options, model.card.scale), model, options, read_aoi(options.aoi), open_extras(options)
    )
    if not job.tiles():
        raise GeoslideError(f"The area of interest does not overlap {job.scene.name}. Check its place and its CRS.")
    if options.before and not job.earlier:
        raise GeoslideError(f"No earlier imagery in {options.before} overlaps {job.scene.name}. Check --before.")
    return job
