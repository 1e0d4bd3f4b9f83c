"""Paths that pyogrio will take literally."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Outside Windows, pyogrio parses a path as a URI, and would open some other file. It takes only UTF-8.
SPECIAL = re.compile("[!;\udc80-\udcff]")


@contextmanager
def literal(path: Path) -> Iterator[Path]:
    """The path, or a temporary link to it. To be written, a file needs a plain name, though its folder does not."""
    path = path.absolute()
    if os.name == "nt" or not SPECIAL.search(str(path)):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        if not SPECIAL.search(path.name):
            Path(folder, "link").symlink_to(path.parent)
            yield Path(folder, "link", path.name)
            return
        for part in path.parent.iterdir():
            if part.stem == path.stem:
                Path(folder, f"layer{part.suffix}").symlink_to(part)
        yield Path(folder, f"layer{path.suffix}")
