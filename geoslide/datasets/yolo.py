"""Labels as YOLO text."""

import math
from collections.abc import Mapping
from pathlib import Path

from geoslide.datasets.labels import DEFAULT_CLASS, Label, Picture, parsing, polygon, rectangle


def read_yolo(path: Path, image: Path, kinds: Mapping[int, str]) -> Picture:
    """A line is a class and a box's centre and size, or a class and an outline's points, as fractions of the image."""
    labels = []
    with parsing(path, "YOLO text"):
        for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
            if not line.strip():
                continue
            kind, *values = map(float, line.split())
            outlined = len(values) > 5
            if len(values) < 4 or (outlined and len(values) % 2) or not 0 <= kind < (len(kinds) or math.inf):
                raise ValueError(f"line {number} is not a known class followed by a box or an outline")
            x, y, width, height = values[:4]
            box = rectangle(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            unnamed = f"class {kind:.0f}" if kind else DEFAULT_CLASS
            name = f"{path.name}, line {number}"
            labels.append(Label(polygon([values]) if outlined else box, kinds.get(int(kind), unnamed), outlined, name))
    return Picture(image, labels, (1, 1), label_files=(path,))
