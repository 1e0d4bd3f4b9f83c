"""`geoslide.survey`: many scenes, one inventory, and a record that lets it carry on and grow."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd

from geoslide.api.publishing import check_inputs_are_safe, check_on_earth, checked_outputs, publish, write_report
from geoslide.common.addresses import name_of
from geoslide.common.errors import GeoslideError, NotImagery, some_of
from geoslide.common.files import PathLike, check_not_inputs
from geoslide.common.options import MIN_SLOPE, Bands, Crs, Geometry, Options, Precision, Resolution, Tiling, require
from geoslide.common.progress import Progress, reporting
from geoslide.engine.jobs import Job, open_extras
from geoslide.engine.record import recording
from geoslide.engine.running import complete
from geoslide.inventory import earlier, guard, writing
from geoslide.inventory.assembling import Inventory, assemble
from geoslide.inventory.probability import check_has_mask, write_probability
from geoslide.inventory.roll import Roll
from geoslide.models.model import load_model
from geoslide.rasters import open_scene
from geoslide.rasters.listing import list_scenes
from geoslide.vectors.reading import Layer, read_aoi

log = logging.getLogger(__name__)
MOST_WORKERS = 256


def survey(
    scenes: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    report: PathLike | None = None,
    preview: PathLike | None = None,
    probability: PathLike | None = None,
    workers: int | None = None,
    ray: str | None = None,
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
    """One inventory from folders, scenes or lists of them. With an `output`, it can be resumed and added to.

    The keywords are the command's options. Scenes that fail do not stop the rest: `attrs["failed"]` gives their
    causes by name.
    """
    options = Options.among(locals())
    require(workers is None or 1 <= workers <= MOST_WORKERS, f"--workers must be from 1 to {MOST_WORKERS}.")
    path, page, picture, raster = checked_outputs(output, report, preview, probability, overwrite=True)
    extras = [extra for extra in (page, picture, raster) if extra]

    with recording(path, keep=True) as record:
        jobs, unopened = plan([scenes] if isinstance(scenes, str | os.PathLike) else scenes, extras, options)
        check_inputs_are_safe([path, *extras], jobs, options)
        if path:
            writing.check_format(path, bool(jobs[0].scene.crs))
        if page or picture:
            check_on_earth(jobs, "--report" if page else "--preview")
        if not overwrite:
            guard.check_unedited(path, extras, record)
        for job in jobs:
            job.adopt_old_tiles(record)
        unrecorded = earlier.unrecorded_scenes(path, record, [job.entry for job in jobs]) if path else set()
        with reporting(progress, quiet) as report_progress:
            complete(jobs, record, report_progress, workers, ray)
        roll = Roll(jobs, unopened, record.entries(), unrecorded, overwrite)

        def inventory_as(drawn: str | None) -> Inventory:
            fresh = assemble(roll.entries, roll.failures, record, geometry, drawn)
            return earlier.with_unrecorded(fresh, path, roll.unrecorded) if path and roll.unrecorded else fresh

        inventory = inventory_as(None)
        inventory.landslides.attrs["failed"] = roll.causes

        def before_replacing(staged: Path, drawn: dict[Path, Path]) -> None:
            if not overwrite:
                guard.check_unedited(path, extras, record)  # they may have been edited during the run
            guard.vouch(Path(output or ""), staged, drawn, record)
            record.set_entries(roll.entries)

        def draw_map(staged: Path) -> None:
            from geoslide.reports.figures import map_figure  # matplotlib takes a while to load

            map_figure(*inventory).savefig(staged, dpi=150)

        drawings = {
            page: lambda staged: write_report(
                staged, inventory if geometry == "outline" else inventory_as("outline"), jobs, options
            ),
            picture: draw_map,
            raster: lambda staged: write_probability(staged, jobs, record),
        }
        publish(inventory, path, drawings, geometry, overwrite or bool(path), before_replacing)
    roll.tell()
    if not inventory.landslides.attrs["has_data"]:
        log.warning("No scene has valid pixels, so nothing was examined.")
    return inventory.landslides


def plan(sources: Sequence[PathLike], extras: list[Path], options: Options) -> tuple[list[Job], dict[str, str]]:
    """A job for each scene that opens, and by its path the cause for each that does not."""
    model = load_model(options.model)
    check_has_mask(model, options)
    aoi = read_aoi(options.aoi)
    before = open_extras(options)
    listing = list_scenes(sources)
    own_outputs = [os.path.realpath(extra) for extra in extras]
    jobs = []
    unopened = listing.failed
    for product in listing.products:
        try:
            scene = open_scene(product, options, model.card.scale)
            if not scene.crs and not scene.delivery.local_crs:
                raise GeoslideError("It has no georeference, so no place on a map. Use `geoslide detect` for photos.")
            jobs.append(Job.plan(scene, model, options, aoi, before))
        except GeoslideError as error:
            if product.path not in listing.searched:
                unopened[product.path] = str(error)
            elif os.path.realpath(product.path) in own_outputs:
                continue
            elif isinstance(error, NotImagery):
                listing.left_out.append(product.path)
            else:
                unopened[product.path] = str(error)
    check_not_inputs(extras, unopened)
    if listing.left_out:
        log.info("Left out, as they are not colour imagery: %s.", some_of([name_of(path) for path in listing.left_out]))
    if not jobs:
        causes = "".join(f" {name_of(path)}: {cause}" for path, cause in list(unopened.items())[:1])
        raise GeoslideError(f"No scene could be read.{causes or ' Give colour imagery.'}")
    if not any(job.tiles() for job in jobs):
        raise GeoslideError("The area of interest overlaps no scene. Check its place and its CRS.")

    if before and not any(job.earlier for job in jobs):
        raise GeoslideError(f"No earlier imagery in {options.before} overlaps the scenes. Check --before.")

    # A site's own grid has no place on a map beside any other.
    grid = None if any(job.scene.crs for job in jobs) else jobs[0].scene.delivery.local_crs
    apart = [job for job in jobs if job.scene.delivery.local_crs != grid]
    unopened |= {job.entry.path: "It lies on a site's own grid, unlike the others. Survey it apart." for job in apart}
    return [job for job in jobs if job not in apart], unopened
