"""The last step of detect and survey. Everything is drawn and written aside before any old file is replaced."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from geoslide.common.files import check_not_inputs, replacing
from geoslide.common.options import Options
from geoslide.engine.jobs import Job
from geoslide.inventory import writing
from geoslide.inventory.assembling import Inventory
from geoslide.rasters.dem import open_dems
from geoslide.vectors import reading

Drawings = Mapping[Path | None, Callable[[Path], None]]  # what writes each other output, by its path if it is wanted


def check_inputs_are_safe(outputs: Iterable[Path | None], jobs: Iterable[Job], options: Options) -> None:
    scenes = [path for job in jobs for path, _ in job.stamps]
    check_not_inputs(outputs, [*scenes, *dem_files(options), reading.file_at_risk(options.aoi, Inventory._fields)])


def dem_files(options: Options) -> list[str]:
    return [path for dem in open_dems(options.dem) for path in dem.paths] if options.dem else []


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
