"""The files in a folder or a zip, and which of them are rasters."""

import os
import zipfile
from pathlib import Path, PurePath

from geoslide.common.errors import GeoslideError, cause
from geoslide.rasters import gdal

SUFFIXES = (".tif", ".tiff", ".jp2", ".vrt", ".png", ".jpg", ".jpeg", ".img", ".bmp", ".webp")
# Companions of rasters, vector files and documents. Whatever is in neither list, GDAL is asked about.
NEVER = (
    *(".ovr", ".msk", ".aux", ".rrd", ".hdr", ".prj", ".wld", ".tfw", ".pgw", ".jgw", ".j2w", ".xml", ".json"),
    *(".shp", ".shx", ".dbf", ".cpg", ".qml", ".geojson", ".kml", ".kmz", ".gml", ".csv", ".progress"),
    *(".txt", ".md", ".pdf", ".html", ".yaml", ".zip", ".onnx", ".safe", ".xsd", ".gif"),
)


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def files_in(folder: Path) -> list[Path]:
    """At any depth and in a fixed order, through links too. Hidden files and macOS's zip litter are left out."""
    found = []
    visited = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        real = Path(root).resolve()
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        found += [Path(root, name) for name in sorted(names) if not is_hidden(name)]
    return found


def members_of(archive: Path) -> list[str]:
    """As GDAL names them."""
    try:
        with zipfile.ZipFile(archive) as opened:
            names = sorted(opened.namelist())
    except (zipfile.BadZipFile, OSError) as error:
        raise GeoslideError(f"Cannot read {archive} as a zip ({cause(error)}). Download or copy it again.") from None
    shown = [name for name in names if not name.endswith("/") and not any(map(is_hidden, name.split("/")))]
    return [f"/vsizip/{archive.absolute().as_posix()}/{name}" for name in shown]


def is_raster(path: PurePath | str) -> bool:
    suffix = PurePath(path).suffix.lower()
    if suffix in SUFFIXES or suffix in NEVER:
        return suffix in SUFFIXES
    try:
        with gdal.reading(str(path)), gdal.open_dataset(str(path)) as dataset:
            return bool(dataset.count)
    except GeoslideError:
        return False
