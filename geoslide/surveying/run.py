"""`geoslide.survey`."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd

from geoslide.errors import GeoslideError
from geoslide.files import PathLike, check_writable
from geoslide.inference.model import Model, load_model
from geoslide.inventory import reading, writing
from geoslide.options import Options, require
from geoslide.pipeline import Job, complete
from geoslide.record import recording
from geoslide.scenes import open_scene
from geoslide.surveying import cluster, crew, guard
from geoslide.surveying.assembling import assemble
from geoslide.surveying.inputs import list_scenes
from geoslide.worker import Worker

log = logging.getLogger(__name__)
MOST_WORKERS = 256


def survey(
    scenes: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    report: PathLike | None = None,
    preview: PathLike | None = None,
    workers: int | None = None,
    ray: str | None = None,
    overwrite: bool = False,
    quiet: bool = True,
    **options: Any,
) -> gpd.GeoDataFrame:
    """One inventory from folders, scenes or lists of them. With an `output`, it is written, and can be resumed.

    `options` are detect's. Scenes that fail do not stop the rest: `attrs["failed"]` gives their causes by name.
    """
    settings, (path, page, picture) = (
        Options(**options),
        (Path(name) if name else None for name in (output, report, preview)),
    )
    require(workers is None or 1 <= workers <= MOST_WORKERS, f"--workers must be from 1 to {MOST_WORKERS}.")
    if path:
        check_writable(path, writing.DRIVERS, overwrite=True)
        writing.check_format(path, "any")
    model, aoi = load_model(settings.model), reading.read_aoi(settings.aoi)
    named = list_scenes([scenes] if isinstance(scenes, str | os.PathLike) else scenes, picture)
    with recording(path, keep=True) as record:
        if path and not overwrite:
            guard.check_unedited(path, record)
        for extra, suffix in ((page, ".html"), (picture, ".png")):
            if extra:
                check_writable(extra, (suffix,), overwrite or guard.mark(extra) in record.outputs)
        jobs, unopened = plan(named, model, settings, aoi)
        if any(job.blocks(record) for job in jobs):
            with team(model, replace(settings, model=model.name, aoi=None), workers, ray) as examiner:
                log.info(
                    "Running %s on %s, for %d scene%s.",
                    model.name,
                    examiner.description,
                    len(jobs),
                    "s" * (len(jobs) > 1),
                )
                complete(jobs, examiner.examine, record, quiet)
        landslides, coverage = assemble(jobs, unopened, record, model, settings)

        def vouch(staged: Path) -> None:
            """Before the file is replaced, so that a crash leaves one that the record knows."""
            if path and not overwrite:
                guard.check_unedited(path, record)  # it may have been edited during the run
            record.add_outputs([guard.digest(staged), *(guard.mark(extra) for extra in (page, picture) if extra)])

        if path:
            writing.write(path, {"landslides": landslides, "coverage": coverage}, settings.geometry, vouch)
        if page or picture:
            from geoslide.surveying.report import write_map, write_report  # matplotlib takes a while to load

            if page:
                write_report(page, landslides, coverage, jobs, model, settings)
            if picture:
                write_map(picture, landslides, coverage)
    for name, cause in landslides.attrs["failed"].items():
        log.warning("Failed: %s: %s", name, cause)
    if not landslides.attrs["has_data"]:
        log.warning("No scene has valid pixels, so nothing was examined.")
    return landslides


def plan(
    named: dict[str, str], model: Model, options: Options, aoi: gpd.GeoSeries | None
) -> tuple[list[Job], dict[str, str]]:
    """A job for each scene that opens, and the cause for each that does not."""
    jobs, unopened = [], {}
    for name, path in named.items():
        try:
            scene = replace(open_scene(path, options, model.card.resolution), name=name)
            if scene.crs is None:
                raise GeoslideError("It has no georeference, so no place on a map. Use `geoslide detect` for photos.")
            jobs.append(Job.plan(scene, model, options, aoi))
        except GeoslideError as error:
            unopened[name] = str(error)
    if not jobs:
        name, cause = next(iter(unopened.items()))
        raise GeoslideError(f"No scene of {len(named)} could be read. {name}: {cause}")
    if aoi is not None and not any(job.tiles() for job in jobs):
        raise GeoslideError("The area of interest overlaps no scene. Check its place and its CRS.")
    return jobs, unopened


@contextmanager
def team(model: Model, options: Options, workers: int | None, ray: str | None) -> Iterator[Worker | crew.Crew]:
    if ray:
        with cluster.actors(ray, workers, model, options) as hands, closing(crew.Crew(hands)) as remote:
            yield remote
    else:
        count = workers or crew.default_workers(options.device)
        local = crew.Crew(crew.processes(count, model, options)) if count > 1 else Worker(model, options)
        with closing(local):
            yield local
