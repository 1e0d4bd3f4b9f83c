"""Which files of a folder are images, which are labels, and to which image each label belongs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from geoslide.common.errors import GeoslideError, some_of
from geoslide.datasets import classes
from geoslide.datasets.splits import NAMES, split_in
from geoslide.rasters.finding import is_raster
from geoslide.vectors.files import SUFFIXES

MASK_WORD = r"(masks?|labels?|gt|ground.?truths?|ann(ot\w*)?|seg(mentations?)?(class|object)?|targets?)"
IMAGE_WORD = r"((jpeg|png)?images?|imgs?|sat|rgb)"
MASK_NAME = re.compile(rf"(^|[_. -]){MASK_WORD}([_. -]|$)")
OVERLAY_NAME = re.compile(r"visuali[sz]|overlay|(^|[_. -])(vi[sz]|preview)$")
ROLE = re.compile(rf"(^|[_. -])({MASK_WORD}|{IMAGE_WORD})([_. -]|$)")
# How each format begins, or a key that only it has. Those of the first three hold many images.
SIGNS = {
    "coco": (".json", rb'"file_name"\s*:'),
    "label studio": (".json", rb'(?s)^\W*\[.*"result"\s*:'),
    "cvat": (".xml", rb"<annotations[\s>]"),
    "labelme": (".json", rb'"shapes"\s*:'),
    "voc": (".xml", rb"<annotation[\s>/]"),
    "inventory": (".json", rb'"FeatureCollection"'),
}
NOT_LABELS = re.compile(rf"(readme.*|licen[sc]e|map|stats|trainval|default|{'|'.join(NAMES)})\.txt")


def format_of(file: Path) -> str | None:
    """Of a label file other than a mask."""
    suffix = file.suffix.lower()
    if suffix in SUFFIXES:
        return "inventory"
    if suffix == ".txt":
        return None if file.name.lower() in classes.LISTS or NOT_LABELS.fullmatch(file.name.lower()) else "yolo"
    content = file.read_bytes().replace(b"\0", b"") if suffix in (".json", ".xml") else b""  # UTF-16 too
    return next((name for name, (own, sign) in SIGNS.items() if suffix == own and re.search(sign, content)), None)


def bare(name: str) -> str:
    """Without the words that only say whether it is an image or a label."""
    return ROLE.sub("_", name.lower()).strip("_. -")


def images_and_masks(files: Sequence[Path], root: Path) -> tuple[list[Path], list[Path]]:
    """Overlays, which are pictures of labels, are neither."""
    names = {file: [name.lower() for name in (*file.relative_to(root).parts[:-1], file.stem)] for file in files}
    rasters = [file for file in files if not any(map(OVERLAY_NAME.search, names[file])) and is_raster(file)]
    marks = {file: sum(bool(MASK_NAME.search(name)) for name in names[file]) for file in rasters}
    fewest = min(marks.values(), default=0)  # the images too may lie in a folder named annotations
    return [file for file in rasters if marks[file] == fewest], [file for file in rasters if marks[file] > fewest]


def owners(labels: Sequence[Path], images: Sequence[Path], root: Path) -> dict[Path, list[Path]]:
    """Each image's label files. A label goes to the one image of its name that lies most like it."""
    by_name = defaultdict(list)
    for image in images:
        for name in {image.stem.lower(), image.name.lower(), bare(image.stem)}:
            by_name[name].append(image)
    owned: dict[Path, list[Path]] = {image: [] for image in images}
    for label in labels:
        candidates = by_name.get(label.stem.lower()) or by_name.get(bare(label.stem), [])
        likeness = {image: likeness_of(label, image, root) for image in candidates}
        best = [image for image, value in likeness.items() if value == max(likeness.values()) and value[0]]
        if len(best) > 1:
            listed = some_of([str(image.relative_to(root)) for image in best])
            raise GeoslideError(f"{label} may belong to {listed}. Rename or move them, so that it fits only one.")
        for image in best:
            owned[image].append(label)
    return owned


def folders_of(file: Path, root: Path) -> set[str]:
    return {bare(folder) for folder in file.relative_to(root).parts[:-1]} - {""}


def likeness_of(label: Path, image: Path, root: Path) -> tuple[bool, int, bool]:
    """Whether their splits can agree; how few folders they differ in; and whether they lie side by side."""
    own = folders_of(label, root)
    other = folders_of(image, root)
    return len({split_in(own), split_in(other)} - {""}) < 2, -len(own ^ other), label.parent == image.parent


def class_folder(mask: Path, image: Path, root: Path) -> str:
    """The class that a mask's folder names, as in labels/flow/1.tif, if it does."""
    folder = mask.parent.name
    in_masks = any(MASK_NAME.search(name.lower()) for name in mask.relative_to(root).parts[:-2])
    return (
        folder
        if in_masks and bare(folder) and bare(folder) not in folders_of(image, root) and not split_in([folder])
        else ""
    )
