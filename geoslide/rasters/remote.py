"""Rasters behind an address. All requests go through GDAL, with the user's own credentials, proxy and certificates."""

import ctypes
import os
import sys
from functools import cache
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import rasterio
import rasterio._base

SETTINGS = {
    "GDAL_HTTP_CONNECTTIMEOUT": 20,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_MAX_RETRY": 5,  # the delay doubles, so a server has half a minute to come back
    "GDAL_HTTP_RETRY_DELAY": 1,
}
MOST_BYTES = 2**28  # of a document
PREFIXES = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}
# For each store: its switch for anonymous requests, how variables that give credentials begin, and files that do.
CREDENTIALS = {
    "AWS_NO_SIGN_REQUEST": (
        (
            "AWS_SECRET_ACCESS_KEY",
            "AWS_PROFILE",
            "AWS_DEFAULT_PROFILE",
            "AWS_WEB_IDENTITY",
            "AWS_CONTAINER",
            "CPL_AWS_CRED",
        ),
        "~/.aws/credentials",
    ),
    "GS_NO_SIGN_REQUEST": (("GS_SECRET", "GS_OAUTH2", "GOOGLE_APPLICATION_CREDENTIALS", "CPL_GS_CRED"), "~/.boto"),
    "AZURE_NO_SIGN_REQUEST": (
        ("AZURE_STORAGE_CONNECTION", "AZURE_STORAGE_ACCESS", "AZURE_STORAGE_SAS"),
        "~/.azure/config",
    ),
}


def gdal_path(path: str) -> str:
    """Given an address, rasterio would have boto3 look for credentials, at the cloud's metadata address too."""
    scheme, separator, rest = path.partition("://")
    if not separator or path.startswith("/vsi"):
        return path
    return PREFIXES[scheme] + rest if scheme in PREFIXES else f"/vsicurl/{path}"


def settings() -> dict[str, Any]:
    """Without credentials, GDAL would ask the metadata address for some. It may, if the user turns a switch to NO."""
    chosen: dict[str, Any] = dict(SETTINGS)
    names = list(os.environ)
    for switch, (variables, file) in CREDENTIALS.items():
        given = any(name.startswith(variables) for name in names) or Path(file).expanduser().exists()
        if not given and switch not in os.environ:
            chosen[switch] = "YES"
    if not any(name.startswith(("AWS_NO_SIGN_REQUEST", "AWS_CONTAINER")) for name in names):
        chosen["CPL_AWS_EC2_API_ROOT_URL"] = "none://"  # for a profile that turns out to hold no key
    return {name: value for name, value in chosen.items() if name not in os.environ or name.startswith("CPL_AWS")}


@cache
def library() -> ctypes.CDLL:
    """rasterio's own GDAL, for the calls that rasterio does not wrap."""
    site = Path(rasterio.__file__).parent.parent
    name = next(site.glob("rasterio.libs/gdal*.dll"), "gdal") if sys.platform == "win32" else rasterio._base.__file__
    gdal = ctypes.CDLL(str(name))
    gdal.VSIGetFileMetadata.restype = ctypes.POINTER(ctypes.c_char_p)
    return gdal


def forget(path: str) -> None:
    """GDAL remembers a file's size, its bytes and that it was missing, for as long as the process lives."""
    library().VSICurlPartialClearCache(gdal_path(path).encode())


def headers(path: str) -> dict[str, str]:
    """Of a new reply, by their names in small letters."""
    listed = library().VSIGetFileMetadata(gdal_path(path).encode(), b"HEADERS", None)
    if not listed:
        return {}
    lines = list(takewhile(bool, (listed[k] for k in count())))
    library().CSLDestroy(listed)
    pairs = (line.decode("latin-1").partition("=") for line in lines)
    return {name.lower(): value.strip() for name, _, value in pairs}


def download(path: str) -> bytes | None:
    """In one request, as an API may answer no request for a range."""
    source = gdal_path(path).replace("/vsicurl/", "/vsicurl_streaming/")
    data = ctypes.c_void_p()
    size = ctypes.c_uint64()
    limit = ctypes.c_int64(MOST_BYTES)
    if not library().VSIIngestFile(None, os.fsencode(source), ctypes.byref(data), ctypes.byref(size), limit):
        return None
    try:
        return ctypes.string_at(data, size.value)
    finally:
        library().VSIFree(data)
