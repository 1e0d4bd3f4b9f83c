"""The splits that a data set declares: by data.yaml, by lists of names, or by its folders' and files' names."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml

from geoslide.datasets.labels import parsing

NAMES = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val"}
NAMES |= {"test": "test", "testing": "test"}


def split_in(names: Iterable[str]) -> str:
    words = (word for name in names for word in re.findall("[a-z]+", name.lower()))
    return next((NAMES[word] for word in words if word in NAMES), "")


def declared(files: Sequence[Path], settings: Path | None) -> dict[Path | str, str]:
    """The split of each folder, image or image's stem that the set's own files name."""
    splits: dict[Path | str, str] = {}
    for file in files:
        if file.suffix == ".txt" and file.stem.lower() in NAMES:  # Pascal VOC's ImageSets, and Darknet's lists
            splits |= dict.fromkeys(stems_in(file), NAMES[file.stem.lower()])
    if not settings:
        return splits
    with parsing(settings, "data.yaml"):
        content = yaml.safe_load(settings.read_bytes())
        for key in ("train", "test", "val"):  # where they name the same folder, it is not held back
            entries = content.get(key) or []
            for entry in [entries] if isinstance(entries, str) else entries:
                place = located(entry, settings.parent)
                places = stems_in(place) if place and place.is_file() else [place] if place else []
                splits |= {each: key for each in places if splits.get(each) != "train"}
    return splits


def stems_in(listing: Path) -> list[Path | str]:
    lines = listing.read_text("utf-8-sig", "replace").replace("\\", "/").splitlines()
    names = [line.strip().rpartition("/")[2].lower() for line in lines if line.strip()]
    return [re.sub(r"\.(jpe?g|png|tiff?|bmp|webp|jp2)$", "", name) for name in names]


def located(entry: str, root: Path) -> Path | None:
    """Such paths are often of another machine, or start with a `..` too many, so their ends are tried too."""
    parts = entry.replace("\\", "/").strip("/").split("/")
    ends = (root.joinpath(*parts[start:]) for start in range(len(parts)) if ".." not in parts[start:])
    return next((path for path in ends if path.exists()), None)


def split_of(image: Path, root: Path, splits: dict[Path | str, str]) -> str:
    by_folder = next((splits[folder] for folder in image.parents if folder in splits), "")
    by_name = split_in(image.relative_to(root).parts[:-1]) if image.is_relative_to(root) else ""
    return by_folder or by_name or splits.get(image.stem.lower(), "")
