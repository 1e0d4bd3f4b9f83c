"""The user's cache of what is derived from model files. With it, a run need not even import the code that derives."""

import hashlib
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from geoslide.common.errors import GeoslideError
from geoslide.common.files import replacing


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returns, kept until the code in this folder changes. A damaged entry is made again."""
    name = hashlib.sha256(key.encode() + own_code()).hexdigest()[:24]
    path = platformdirs.user_cache_path("geoslide") / name
    with suppress(OSError), path.open("rb") as file:
        expected = file.read(4)
        data = file.read()
        if data and checksum(data) == expected:
            return data
    data = make()
    with suppress(OSError, GeoslideError):  # a read-only home only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as staged:
            staged.write_bytes(checksum(data) + data)
    return data


def checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


@cache
def own_code() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
