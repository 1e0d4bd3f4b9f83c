"""What changes whenever a delivery's content does, found without reading its pixels."""

import re
from pathlib import Path

import rasterio

from geoslide.common.addresses import is_remote
from geoslide.rasters import gdal, remote
from geoslide.rasters.delivery import Delivery

IN_ZIP = re.compile(r"^/vsizip/\{?(.*\.zip)\}?/.*", re.IGNORECASE)
Stamps = list[tuple[str, object]]


def stamps(delivery: Delivery) -> Stamps:
    """A stamp for each file, or None where there is no telling. Covers masks, overviews and VRTs of any depth."""
    files = list(dict.fromkeys(delivery.files))
    for path in files:
        if path.lower().endswith(".vrt") and path != files[0]:
            with gdal.reading(path), gdal.open_dataset(path) as dataset:
                files += [file for file in dataset.files if file not in files]
    holders = [IN_ZIP.sub(r"\1", path) for path in files]
    return [
        (path, remote_stamp(holder) if is_remote(holder) else local_stamp(holder))
        for path, holder in zip(files, holders)
    ]


def local_stamp(path: str) -> object:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns  # copying can keep the first two


def remote_stamp(path: str) -> object:
    for use_head in (True, False):
        with gdal.reading(path), rasterio.Env(CPL_VSIL_CURL_USE_HEAD=use_head):
            headers = remote.headers(path)
        if stamp := headers.get("etag") or headers.get("last-modified"):
            return stamp
    return None
