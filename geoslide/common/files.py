"""Writing files so that a failure leaves the old ones whole and no partial ones."""

import glob
import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from geoslide.common.errors import GeoslideError, cause

PathLike = str | os.PathLike[str]


def optional_output(name: PathLike | None, suffixes: Collection[str], overwrite: bool) -> Path | None:
    """Its path, checked, if it is wanted."""
    if not name:
        return None
    check_writable(Path(name), suffixes, overwrite)
    return Path(name)


def check_writable(path: Path, suffixes: Collection[str], overwrite: bool) -> None:
    """Finds, before the work starts, what would stop its result from being saved."""
    if path.suffix.lower() not in suffixes:
        raise GeoslideError(f"Cannot write {path}: end its name with {' or '.join(suffixes)}.")
    with staging(path):
        if path.is_dir():
            raise GeoslideError(f"{path} is a folder. Give the name of a file.")
        if not overwrite:
            check_absent(path)


def check_absent(path: Path) -> None:
    if path.exists():
        raise GeoslideError(f"{path} already exists. Choose another name, or add --overwrite to replace it.")


def check_not_inputs(outputs: Iterable[Path | None], inputs: Iterable[object]) -> None:
    """Under any name or link. Inputs that are not paths of files are passed over."""
    existing = [path for path in outputs if path and path.exists()]
    for source in inputs if existing else ():
        if isinstance(source, str | os.PathLike) and os.path.exists(source):  # noqa: PTH110 (it never raises)
            for path in existing:
                if path.samefile(source):
                    raise GeoslideError(f"{path} is an input too, and would be lost. Give the output another name.")


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """A path with the same suffix in a temporary folder on the same disk.

    Not by `tempfile`: on Windows it retries for ever where it may not write, and its folders pass on an owner-only ACL.
    """
    folder = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        folder.mkdir()
        yield folder / f"staged{path.suffix}"
    except OSError as error:
        raise GeoslideError(
            f"Cannot write {path}: {cause(error)}. Choose a folder that exists, is writable and has free space."
        ) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_leftovers(path: Path) -> None:
    """What a killed run had staged. Only for a caller that knows that no other run is writing `path`."""
    for folder in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        shutil.rmtree(folder, ignore_errors=True)


def flush(staged: Path) -> None:
    with staged.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only if all goes well."""
    with staging(path) as staged:
        yield staged
        flush(staged)
        if not overwrite:
            check_absent(path)  # it may have appeared during the work
        staged.replace(path)
