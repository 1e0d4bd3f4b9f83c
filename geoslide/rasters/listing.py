"""The scenes that folders, files and lists stand for."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from geoslide.common.addresses import parts_of, unsigned
from geoslide.common.errors import GeoslideError, cause
from geoslide.common.files import PathLike
from geoslide.rasters import gdal
from geoslide.rasters.finding import files_in, is_raster

LISTS = (".txt", ".lst")
SIDECAR = re.compile(r"[_.-](udm2?|thumb|thumbnail|browse|quicklook|preview)(_clip)?$", re.IGNORECASE)
PICTURES = (".png", ".jpg", ".jpeg")
WORLD_FILES = (".pgw", ".jgw", ".wld", ".pngw", ".jpgw")


def list_scenes(sources: Sequence[PathLike]) -> list[str]:
    """Each once, however it was reached."""
    listed = (path for source in sources for path in expanded(os.fspath(source)))
    paths = {os.path.realpath(path) if gdal.is_local(path) else unsigned(path): path for path in listed}
    if not paths:
        raise GeoslideError(
            f"Found no scenes in {', '.join(map(str, sources))}. Give GeoTIFF, JPEG 2000, VRT, PNG or JPEG files."
        )
    return list(paths.values())


def absolute(path: str) -> str:
    return str(Path(path).absolute()) if gdal.is_local(path) else path


def unique_names(paths: Sequence[str], taken: Collection[str] = ()) -> list[str]:
    """A name is the file's, with as many of its folders as it takes to be unique."""
    parts = [parts_of(path) for path in paths]
    names = [own[-1] for own in parts]
    for depth in range(2, max(map(len, parts)) + 1):
        counts = Counter([*names, *taken])
        names = ["/".join(own[-depth:]) if counts[name] > 1 else name for own, name in zip(parts, names)]
    seen = Counter(taken)  # addresses may differ in their queries alone
    for k, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[k] = f"{name} ({seen[name]})"
    return names


def expanded(source: str, lists: bool = True) -> Iterator[str]:
    path = Path(source)
    if not gdal.is_local(source):
        yield source
    elif path.is_dir():
        yield from map(str, scenes_in(path))
    elif lists and path.suffix.lower() in LISTS:
        for line in lines(path):
            entry = str(path.parent / Path(line).expanduser()) if gdal.is_local(line) else line
            yield from expanded(entry, lists=False)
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
