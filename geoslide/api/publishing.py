"""The last step of detect and survey. Everything is drawn and written aside before any old file is replaced."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from geoslide.common.addresses import name_of
from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike, check_not_inputs, optional_output, replacing
from geoslide.common.options import Options
from geoslide.engine.jobs import Job
from geoslide.inventory import writing
from geoslide.inventory.assembling import Inventory
from geoslide.rasters.dem import dem_files
from geoslide.vectors import reading

Drawings = Mapping[Path | None, Callable[[Path], None]]  # what writes each other output, by its path if it is wanted


def checked_outputs(
    output: PathLike | None,
    report: PathLike | None,
    preview: PathLike | None,
    probability: PathLike | None,
    overwrite: bool,
) -> tuple[Path | None, ...]:
    return (
        optional_output(output, writing.DRIVERS, overwrite),
        optional_output(report, [".html"], overwrite),
        optional_output(preview, [".png"], overwrite),
        optional_output(probability, [".tif", ".tiff"], overwrite),
    )


def check_inputs_are_safe(outputs: Iterable[Path | None], jobs: Iterable[Job], options: Options) -> None:
    scenes = [path for job in jobs for path, _ in job.stamps]
    check_not_inputs(outputs, [*scenes, *dem_files(options.dem), reading.file_at_risk(options.aoi, Inventory._fields)])


def check_on_earth(jobs: Sequence[Job], option: str) -> None:
    if not jobs[0].scene.crs:
        raise GeoslideError(f"{jobs[0].scene.name} has no place on the Earth, which {option} needs. Leave that out.")


def write_report(path: Path, outlines: Inventory, jobs: Sequence[Job], options: Options) -> None:
    from geoslide.reports.findings import Sources, find  # matplotlib takes a while to load
    from geoslide.reports.page import write_page

    model = jobs[0].model
    settings = vars(options) | {"model": model.name, "confidence": model.threshold(options.confidence)}
    settings |= {"geometry": None, "probability": None, "min_slope": options.dem and options.min_slope}
    for name in ("aoi", "mask", "before", "dem"):
        if settings[name] is not None:
            is_file = isinstance(settings[name], str | os.PathLike)
            settings[name] = name_of(str(settings[name])) if is_file else "a layer"
    sources = Sources(
        outlines.landslides,
        coverage=outlines.coverage,
        imagery=[job.scene.delivery for job in jobs if not job.error],
        before=list({scene.delivery.path: scene.delivery for job in jobs for scene in job.earlier}.values()),
        settings={name: value for name, value in settings.items() if value is not None and value is not False},
    )
    write_page(path, find(sources), sources)


def publish(
    inventory: Inventory,
    output: Path | None,
    drawings: Drawings,
    geometry: str,
    overwrite: bool,
    before_replacing: Callable[[Path, dict[Path, Path]], None] | None = None,
) -> None:
    """`before_replacing` is given the staged inventory, and each drawing's staged file."""
    with ExitStack() as stack:
        drawn = {path: stack.enter_context(replacing(path, overwrite)) for path in drawings if path}
        for path, staged in drawn.items():
            drawings[path](staged)
        if output:
            last_check = (lambda staged: before_replacing(staged, drawn)) if before_replacing else None
            writing.write(output, inventory._asdict(), geometry, overwrite, last_check)
