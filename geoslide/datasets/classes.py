"""The names of a data set's classes, from the files in which tools list them."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from geoslide.datasets.labels import parsing

LISTS = ["labelmap.txt", "classes.txt", "class_names.txt", "label_names.txt", "obj.names", "_darknet.labels"]
LISTS += ["_classes.csv", "esri_model_definition.emd"]
NO_CLASSES = ("background", "ignore", "unlabeled", "unlabelled")


class Classes(NamedTuple):
    by_number: dict[int, str]  # as YOLO numbers them
    by_value: dict[int, str]  # as a mask does, whose 0 is the background; a colour is 0xRRGGBB


def read_classes(files: Sequence[Path], settings: Path | None) -> Classes:
    path = settings or next((file for name in LISTS for file in files if file.name.lower() == name), None)
    if not path:
        return Classes({}, {})
    with parsing(path, "as a list of classes"):
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
        lines = [line for line in lines if line and not line.startswith("#")]
        if path.suffix == ".emd":
            return Classes({}, {int(row["Value"]): row["Name"] for row in json.loads("".join(lines))["Classes"]})
        if path.suffix == ".csv":
            return Classes({}, {int(value): name.strip() for value, name in csv.reader(lines[1:])})
        colours = {}
        if path == settings:
            names = yaml.safe_load(path.read_bytes())["names"]
            lines = [str(names[number]) for number in range(len(names))]
        elif all(":" in line for line in lines):  # CVAT's name:red,green,blue:parts:actions
            rows = [line.split(":") for line in lines]
            lines = [row[0] for row in rows]
            colours = {int.from_bytes(bytes(map(int, row[1].split(",")))): row[0] for row in rows if row[1]}
    real = [name for name in lines if not is_background(name)]
    return Classes(dict(enumerate(lines)), dict(enumerate(real, 1)) | colours)


def is_background(name: str) -> bool:
    return name.strip("_ ").lower() in NO_CLASSES


def class_key(name: str) -> str:
    """Names that differ only in case or spacing are one class."""
    return " ".join(name.replace("_", " ").split()).casefold()
