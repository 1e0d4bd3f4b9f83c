"""A survey replaces its own outputs, but none that the user has edited."""

import hashlib
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from geoslide.common.errors import GeoslideError
from geoslide.common.files import check_absent
from geoslide.engine.record import Record
from geoslide.inventory.geopackage import has_coverage
from geoslide.vectors.ogr import literal

COVERAGE = "coverage "  # begins the digest of that layer


def layer_digest(path: Path, layer: str) -> str:
    """Of the features alone: a new style or another layer is no edit."""
    if path.suffix.lower() in (".kml", ".kmz"):
        return file_digest(path)
    try:
        with literal(path) as file, warnings.catch_warnings(action="ignore"):
            meta, _, shapes, columns = pyogrio.raw.read(file, layer if path.suffix.lower() == ".gpkg" else None)
    except (DataSourceError, DataLayerError):
        return ""
    hashed = hashlib.sha256(" ".join(meta["fields"]).encode())
    for shape in shapes:
        hashed.update(shape or b"")
    for values in columns:
        hashed.update(pd.Series(values).to_json(orient="values", double_precision=10).encode())
    return hashed.hexdigest()


def coverage_digests(path: Path) -> list[str]:
    return [COVERAGE + layer_digest(path, "coverage")] if has_coverage(path) else []


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def path_digest(path: Path) -> str:
    """Stands for a report or picture in a record of format 1, which cannot tell whether it was edited."""
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def check_unedited(output: Path | None, extras: Iterable[Path], record: Record) -> None:
    """`extras` are the other outputs, such as the report."""
    known = record.outputs
    if output and output.exists():
        if not known:
            check_absent(output)
        if layer_digest(output, "landslides") not in known:
            raise edited(str(output))
        knows_coverage = any(digest.startswith(COVERAGE) for digest in known)
        if knows_coverage and not known.issuperset(coverage_digests(output)):
            raise edited(f"The layer coverage of {output}")
    for extra in extras:
        if extra.exists() and known.isdisjoint((file_digest(extra), path_digest(extra))):
            if not known:
                check_absent(extra)
            raise edited(str(extra))


def edited(what: str) -> GeoslideError:
    return GeoslideError(
        f"{what} has been edited, or is not the survey's own. Keep a copy, then add --overwrite to replace it; "
        "finished scenes are not run again."
    )


def vouch(output: Path, staged: Path, extras: dict[Path, Path], record: Record) -> None:
    """Records what is about to be written, so that a crash at any moment leaves only files that the record knows.

    `extras` gives the staged file of each other output.
    """
    known = record.outputs
    digests = [layer_digest(staged, "landslides"), *coverage_digests(staged), *map(file_digest, extras.values())]
    # What a record of format 1 vouched for unseen is now known by its content.
    digests += [file_digest(extra) for extra in extras if extra.exists() and path_digest(extra) in known]
    if known and not any(digest.startswith(COVERAGE) for digest in known):
        digests += coverage_digests(output)
    record.change_outputs(add=digests, remove=map(path_digest, extras))
