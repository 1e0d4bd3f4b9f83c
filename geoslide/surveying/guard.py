"""A survey replaces its own output, but not one that the user has edited."""

import hashlib
import os
import warnings
from pathlib import Path

import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from geoslide.errors import GeoslideError
from geoslide.inventory.ogr import literal
from geoslide.record import Record


def digest(path: Path) -> str:
    """Of the features alone: a new style or another layer is no edit."""
    try:
        with literal(path) as file, warnings.catch_warnings(action="ignore"):
            meta, _, shapes, columns = pyogrio.raw.read(file, "landslides" if path.suffix.lower() == ".gpkg" else None)
    except (DataSourceError, DataLayerError):
        return ""
    hashed = hashlib.sha256(" ".join(meta["fields"]).encode())
    for shape in shapes:
        hashed.update(shape or b"")
    for values in columns:
        hashed.update(pd.Series(values).to_json(orient="values", double_precision=10).encode())
    return hashed.hexdigest()


def check_unedited(path: Path, record: Record) -> None:
    if not path.exists():
        return
    if not record.outputs:
        raise GeoslideError(f"{path} already exists. Choose another name, or add --overwrite to replace it.")
    if digest(path) not in record.outputs:
        raise GeoslideError(
            f"{path} has been edited since the survey wrote it. Keep a copy, then add --overwrite to replace it; "
            "finished scenes are not run again."
        )


def mark(path: Path) -> str:
    """Stands in the record for a report or picture, which is the survey's to replace once it has written it."""
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
