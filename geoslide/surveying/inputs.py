"""The scenes that folders, files and lists stand for."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from geoslide.errors import GeoslideError, cause
from geoslide.files import PathLike
from geoslide.scenes import gdal
from geoslide.scenes.finding import files_in, is_raster

LISTS = (".txt", ".lst")
SIDECAR = re.compile(r"[_.-](udm2?|thumb|thumbnail|browse|quicklook|preview)(_clip)?$", re.IGNORECASE)
PICTURES, WORLD_FILES = (".png", ".jpg", ".jpeg"), (".pgw", ".jgw", ".wld", ".pngw", ".jpgw")


def list_scenes(sources: Sequence[PathLike], leave_out: Path | None) -> dict[str, str]:
    """Paths by name, in a fixed order. A name is the file's, with as many of its folders as it takes to be unique."""
    listed = (path for source in sources for path in expanded(os.fspath(source)))
    paths = {path if gdal.is_url(path) else os.path.realpath(path): path for path in listed}
    paths.pop(os.path.realpath(leave_out) if leave_out else "", None)
    if not paths:
        raise GeoslideError(
            f"Found no scenes in {', '.join(map(str, sources))}. Give GeoTIFF, JPEG 2000, VRT, PNG or JPEG files."
        )
    parts = {path: gdal.parts_of(path) for path in paths.values()}
    names = {path: own[-1] for path, own in parts.items()}
    for depth in range(2, max(map(len, parts.values())) + 1):
        counts = Counter(names.values())
        names = {path: "/".join(parts[path][-depth:]) if counts[name] > 1 else name for path, name in names.items()}
    seen = Counter[str]()  # addresses may differ in their queries alone
    for path, name in names.items():
        seen[name] += 1
        names[path] += f" ({seen[name]})" * (seen[name] > 1)
    return dict(sorted((name, path) for path, name in names.items()))


def expanded(source: str, lists: bool = True) -> Iterator[str]:
    path = Path(source)
    if gdal.is_url(source):
        yield source
    elif path.is_dir():
        yield from map(str, scenes_in(path))
    elif lists and path.suffix.lower() in LISTS:
        for line in lines(path):
            yield from expanded(line if gdal.is_url(line) else str(path.parent / Path(line).expanduser()), lists=False)
    elif lists and not path.exists():
        raise GeoslideError(f"There is no file or folder {source}. Check the path.")
    else:
        yield source


def scenes_in(folder: Path) -> list[Path]:
    """Without the masks and thumbnails that come with scenes. A picture beside a raster of its name is a thumbnail."""
    files = files_in(folder)
    rasters = [file for file in files if is_raster(file) and not SIDECAR.search(file.stem)]
    originals = {file.with_suffix("") for file in rasters if file.suffix.lower() not in PICTURES}
    originals -= {file.with_suffix("") for file in files if file.suffix.lower() in WORLD_FILES}
    return [file for file in rasters if file.suffix.lower() not in PICTURES or file.with_suffix("") not in originals]


def lines(path: Path) -> list[str]:
    """Paths are relative to the list. Windows' "Copy as path" puts them in quotes."""
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise GeoslideError(f"Cannot read the list {path}: {cause(error)}. Check the path.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise GeoslideError(f"The list {path} is not UTF-8 text. Save it again as UTF-8.")
    return [entry for line in text.splitlines() if (entry := line.strip().strip('"')) and not entry.startswith("#")]
