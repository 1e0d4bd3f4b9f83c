"""The rasters in a folder."""

import os
from pathlib import Path

SUFFIXES = (".tif", ".tiff", ".jp2", ".vrt", ".png", ".jpg", ".jpeg", ".img", ".bmp", ".webp")


def files_in(folder: Path) -> list[Path]:
    """At any depth and in a fixed order, through links too. Hidden files and macOS's zip litter are left out."""
    found = []
    visited = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        seen = (real := Path(root).resolve()) in visited
        visited.add(real)
        folders[:] = [] if seen else sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        found += [] if seen else [Path(root, name) for name in sorted(names) if not name.startswith(".")]
    return found


def is_raster(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES
