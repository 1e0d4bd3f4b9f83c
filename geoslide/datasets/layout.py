"""Works out what kind of data set a path is, and reads it."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from geoslide.common.errors import GeoslideError, some_of
from geoslide.common.files import PathLike
from geoslide.datasets import classes, json_formats, masks, pairing, splits, xml_formats, yolo
from geoslide.datasets.labels import Picture
from geoslide.rasters.finding import files_in, is_raster
from geoslide.rasters.listing import list_scenes, list_whole
from geoslide.rasters.products import Product
from geoslide.vectors.reading import Layer

log = logging.getLogger(__name__)
WHOLE_SETS = {
    "coco": json_formats.read_coco,
    "label studio": json_formats.read_label_studio,
    "cvat": xml_formats.read_cvat,
}
PREFERRED = ("inventory", "labelme", "mask", "voc", "yolo")  # where an image has several, the fullest first


class NoLabels(GeoslideError):
    """A path holds no data set."""


class SceneWithInventory(NamedTuple):
    scene: Product
    inventory: Layer
    split: str = ""


Entry = Picture | SceneWithInventory


def contents(source: PathLike, truth: Layer | None) -> Sequence[Entry]:
    if truth is not None:
        return [SceneWithInventory(product, truth) for product in list_whole(source).products]
    path = Path(source).absolute()
    if not path.exists():
        raise NoLabels(f"There is no file or folder {source}. Check the path, or give a scene with --truth.")
    settings = path if path.suffix.lower() in (".yaml", ".yml") else None
    root = path if path.is_dir() else path.parent
    if path.is_dir() or settings:
        files = files_in(root)
        settings = settings or next((file for file in files if is_settings(file)), None)
    elif pairing.format_of(path) in WHOLE_SETS:
        files = [path]
    else:
        beside = sorted(file for file in root.iterdir() if pairing.bare(file.stem) == pairing.bare(path.stem))
        others = pairing.images_and_masks(beside, root)[0] if is_raster(path) else []
        files = [file for file in beside if file == path or file not in others]
        files += [root / name for name in classes.LISTS if (root / name).exists()]

    formats = {file: name for file in files if (name := pairing.format_of(file))}
    whole = [file for file in formats if formats[file] in WHOLE_SETS]
    entries = read_whole_sets(whole, formats, root) if whole else read_pairs(files, formats, root, settings)
    if not entries:
        raise NoLabels(
            f"Found no labelled images in {source}. Give a scene with --truth, a file of COCO, CVAT or Label Studio, "
            "or a folder of images with inventories, LabelMe JSON, VOC XML, YOLO text or masks of the same names."
        )
    return with_splits(entries, root, splits.declared(files, settings))


def is_settings(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml") and b"names" in file.read_bytes()


def name_unused(files: Sequence[Path], root: Path) -> None:
    if files:
        log.warning("Label files that were not used: %s.", some_of([str(file.relative_to(root)) for file in files]))


def read_whole_sets(files: list[Path], formats: dict[Path, str], root: Path) -> list[Entry]:
    pictures = []
    for file in files:
        own_split = splits.split_in(file.relative_to(root).parts)
        for picture in WHOLE_SETS[formats[file]](file):
            pictures.append(picture._replace(split=splits.split_in([picture.split]) or own_split))
    for image, count in Counter(picture.path for picture in pictures).most_common(1):
        if count > 1:
            listed = " and ".join(picture.label_files[0].name for picture in pictures if picture.path == image)
            raise GeoslideError(f"{image.name} is labelled in {listed}. Give the file to use, with each image once.")
    name_unused([file for file in formats if file not in files], root)
    return list(pictures)


def read_pairs(files: list[Path], formats: dict[Path, str], root: Path, settings: Path | None) -> list[Entry]:
    images, mask_files = pairing.images_and_masks([file for file in files if file not in formats], root)
    formats = formats | dict.fromkeys(mask_files, "mask")
    chosen = {}
    for image, labels in pairing.owners(list(formats), images, root).items():
        by_format = defaultdict(list)
        for label in labels:
            by_format[formats[label]].append(label)
        chosen[image] = next((by_format[name] for name in PREFERRED if name in by_format), [])
    used = {label for labels in chosen.values() for label in labels}
    if not used:
        return []
    name_unused([file for file in formats if file not in used], root)
    kinds = classes.read_classes(files, settings)
    void = masks.voids_255([file for file in mask_files if file in used])
    has_inventories = any(formats[label] == "inventory" for label in used)

    entries: list[Entry] = []
    for image, labels in chosen.items():
        if not labels and has_inventories:
            raise GeoslideError(
                f"{image} has no inventory of its name. Add one, empty if it has no landslide, or move the scene."
            )
        if not labels:
            entries.append(Picture(image, []))
        elif formats[labels[0]] == "mask":
            entries.append(read_masks(image, labels, root, kinds, void))
        else:
            entries.append(read_one(image, the_only(labels, image), formats[labels[0]], kinds))
    return entries


def the_only(labels: list[Path], image: Path) -> Path:
    if len(labels) > 1:
        raise GeoslideError(f"{image.name} has the labels {some_of(list(map(str, labels)))}. Keep only one of them.")
    return labels[0]


def read_one(image: Path, label: Path, form: str, kinds: classes.Classes) -> Entry:
    if form == "inventory":
        return SceneWithInventory(list_scenes([image]).products[0], label)
    if form == "yolo":
        return yolo.read_yolo(label, image, kinds.by_number)
    return json_formats.read_labelme(label, image) if form == "labelme" else xml_formats.read_voc(label, image)


def read_masks(image: Path, files: list[Path], root: Path, kinds: classes.Classes, void: bool) -> Picture:
    objects = [file for file in files if any(word in file.parent.name.lower() for word in ("object", "instance"))]
    objects = objects if len(objects) < len(files) else []
    by_class = defaultdict(list)
    for file in files:
        if file not in objects:
            folder = pairing.class_folder(file, image, root)
            by_class[kinds.by_value.get(int(folder), folder) if folder.isdecimal() else folder].append(file)
    named = {the_only(own, image): name for name, own in by_class.items()}
    return masks.read_masks(image, named, the_only(objects, image) if objects else None, kinds.by_value, void)


def with_splits(entries: list[Entry], root: Path, declared: dict[Path | str, str]) -> list[Entry]:
    """They count only in a set that has one for training, and another."""
    paths = [entry.path if isinstance(entry, Picture) else Path(entry.scene.path) for entry in entries]
    names = [entry.split or splits.split_of(path, root, declared) for entry, path in zip(entries, paths)]
    count = "train" in names and ("val" in names or "test" in names)
    return [entry._replace(split=name if count else "") for entry, name in zip(entries, names)]
