"""Writing files so that a failure leaves the old ones whole and no partial ones."""

import glob
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from geoslide.errors import GeoslideError, cause

PathLike = str | os.PathLike[str]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GeoslideError(
            f"Cannot write {path}: {cause(error)}. Choose a folder that exists, is writable and has free space."
        ) from None


def check_writable(path: Path, suffixes: Collection[str], overwrite: bool) -> None:
    """Finds, before the work starts, what would stop its result from being saved."""
    if path.suffix.lower() not in suffixes:
        raise GeoslideError(f"Cannot write {path}: end its name with {' or '.join(suffixes)}.")
    with writing(path):
        tempfile.TemporaryFile(dir=path.parent).close()
        if path.is_dir():
            raise GeoslideError(f"{path} is a folder. Give the name of a file.")
        if path.exists() and not overwrite:
            raise GeoslideError(f"{path} already exists. Choose another name, or add --overwrite to replace it.")


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """A path with the same suffix in a temporary folder on the same disk."""
    with (
        writing(path),
        tempfile.TemporaryDirectory(prefix=f".{path.name}.", suffix=".partial", dir=path.parent) as folder,
    ):
        yield Path(folder, f"staged{path.suffix}")


def remove_leftovers(path: Path) -> None:
    """What a killed run had staged. Only for a caller that knows that no other run is writing `path`."""
    for folder in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        shutil.rmtree(folder, ignore_errors=True)


def publish(staged: Path, path: Path) -> None:
    """Moves a finished file into place, once it is on the disk."""
    with staged.open("r+b") as file:
        os.fsync(file.fileno())
    staged.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only if all goes well."""
    with staging(path) as staged:
        yield staged
        publish(staged, path)
