"""Works out what kind of data set a path is, and which label file belongs to which image."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike
from geoslide.datasets import labels
from geoslide.datasets.labels import Picture
from geoslide.rasters.finding import files_in, is_raster
from geoslide.rasters.listing import list_scenes
from geoslide.rasters.products import Product
from geoslide.vectors import reading

MASK_FOLDERS = {"mask", "masks", "label", "labels", "annotations", "gt", "segmentationclass"}
MASK_ENDING = re.compile(r"[_.-](mask|label|gt)$", re.IGNORECASE)
CLASS_LISTS = ("classes.txt", "data.yaml", "dataset.yaml", "data.yml")
SceneWithInventory = tuple[Path | Product, reading.Layer]  # a scene and its inventory


def contents(source: PathLike, truth: reading.Layer | None) -> Iterator[Picture | SceneWithInventory]:
    if truth is not None:
        yield from ((product, truth) for product in scenes_in(source))
        return
    path = Path(source)
    if not path.exists():
        raise GeoslideError(f"There is no file or folder {path}. Check the path.")
    if path.suffix.lower() == ".json":
        yield from labels.read_coco(path)
        return
    if path.suffix.lower() in (".yaml", ".yml"):
        path = path.parent
    if path.is_dir():
        root = path
        files = files_in(path)
    else:
        root = path.parent
        files = [file for file in sorted(path.parent.iterdir()) if stem(file) == stem(path) or file.name in CLASS_LISTS]
    masks = {file for file in files if is_raster(file) and is_mask(file.relative_to(root))}
    images = [path] if is_raster(path) else [file for file in files if is_raster(file) and file not in masks]
    cocos = [file for file in files if file.suffix.lower() == ".json" and b'"images"' in file.read_bytes()]
    if cocos:
        yield from (picture for file in cocos for picture in labels.read_coco(file))
        return

    named = defaultdict(list)
    for file in files:
        if file in masks or (
            file.suffix.lower() in (*reading.SUFFIXES, ".xml", ".txt") and file.name not in CLASS_LISTS
        ):
            named[stem(file)].append(file)
    pairs = {image: partner(image, named[stem(image)], root) for image in images}
    if not any(pairs.values()):
        raise GeoslideError(
            f"Found no labelled images in {path}. Give a scene with --truth, COCO JSON, or a folder of images with "
            "inventories, VOC XML, YOLO text or masks of the same names."
        )
    listed = next((file for name in CLASS_LISTS for file in files if file.name == name), None)
    kinds = labels.read_kinds(listed) if listed else []
    inventories = any(file and file.suffix.lower() in reading.SUFFIXES for file in pairs.values())
    for image, labelled in pairs.items():
        if labelled is None and inventories:
            raise GeoslideError(
                f"{image} has no inventory of its name. Add one, empty if it has no landslide, or move the scene."
            )
        if labelled is None:
            yield Picture(image, [])
        elif labelled in masks:
            yield labels.read_mask(labelled, image, kinds)
        elif labelled.suffix.lower() == ".xml":
            yield labels.read_voc(labelled, image)
        elif labelled.suffix.lower() == ".txt":
            yield labels.read_yolo(labelled, image, kinds)
        else:
            yield image, labelled


def scenes_in(source: PathLike) -> list[Product]:
    listing = list_scenes([source])
    for failure in listing.failed.values():
        raise GeoslideError(failure)
    return listing.products


def stem(file: Path) -> str:
    return MASK_ENDING.sub("", file.stem).lower()


def is_mask(file: Path) -> bool:
    return bool(MASK_ENDING.search(file.stem) or MASK_FOLDERS & {part.lower() for part in file.parent.parts})


def partner(image: Path, files: list[Path], root: Path) -> Path | None:
    """Of the label files of its name, the one with the most folders in common: labels/val for images/val."""
    folders = set(image.relative_to(root).parent.parts)
    return max(
        files,
        default=None,
        key=lambda file: (
            len(folders & set(file.relative_to(root).parent.parts)),
            file.suffix.lower() in reading.SUFFIXES,
        ),
    )
