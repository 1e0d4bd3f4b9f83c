"""What changes whenever a scene's content does, found without reading its pixels."""

import urllib.request
import uuid
from pathlib import Path

from geoslide.scenes import gdal
from geoslide.scenes.scene import Scene


def identity(scene: Scene) -> list[object]:
    """Covers the masks, overviews and VRT sources too, through any depth of VRTs."""
    files = list(dict.fromkeys((scene.source.path, *scene.files)))
    for path in files:
        if path.lower().endswith(".vrt") and path != scene.source.path:
            with gdal.reading(path), gdal.open_dataset(path) as dataset:
                files += [file for file in dataset.files if file not in files]
    return [(path, stamp(path.removeprefix("/vsicurl/"))) for path in files]


def stamp(path: str) -> object:
    """Where there is no telling, the stamp is new each time, so that old results are never used."""
    try:
        if path.startswith(("http://", "https://")):
            with urllib.request.urlopen(
                urllib.request.Request(path, headers={"Range": "bytes=0-0"}), timeout=20
            ) as reply:
                return reply.headers["ETag"] or reply.headers["Last-Modified"] or uuid.uuid4()
        status = Path(path).stat()
    except (OSError, ValueError):
        return uuid.uuid4()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns  # copying can keep the first two
