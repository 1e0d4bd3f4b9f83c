"""Settings of a whole process. Only the command and worker processes apply them: a library call has a host."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

GDAL_CACHE_BYTES = 32 * 2**20  # small, as the reader keeps decoded pixels itself
M_ARENA_MAX = -8


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def tune(cores: int) -> None:
    """For a process that does nothing but geoslide's work."""
    import cv2
    import onnxruntime
    import rasterio.env

    cv2.setNumThreads(0)  # its own pool would only compete with ours
    onnxruntime.set_default_logger_severity(4)  # what goes wrong is reported in one line of ours
    rasterio.env.set_gdal_config("GDAL_CACHEMAX", GDAL_CACHE_BYTES)
    if sys.platform == "linux":  # glibc gives each thread a heap, where its freed tiles lie unused by the others
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, max(1, cores // 4))


@contextmanager
def without_main() -> Iterator[None]:
    """A spawned process would run the script again, unless that has a `__main__` guard. Ours need nothing from it."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
