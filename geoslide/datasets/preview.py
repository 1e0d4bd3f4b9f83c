"""A sample of a data set with its labels drawn, so that a mistake shows before anything is trained on it."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from geoslide.datasets.examples import Example
from geoslide.geometry.shapes import rings
from geoslide.geometry.tiling import Window
from geoslide.rasters import Reader
from geoslide.reports.preview import picture

PANELS = 12
SIDE = 640  # working pixels of a panel, at most
OTHERS = {"ignored": "#b0b0ff", "rejected": "#ffffff"}


def sample(examples: Sequence[Example]) -> list[tuple[Example, Window]]:
    """Views spread over the labelled images, and of a large one over its landslides; and two that have no label."""
    views = []
    for example in examples:
        whole = example.scene.grid.window
        cells = np.unique(shapely.get_coordinates(shapely.centroid(example.shapes)) // SIDE, axis=0) * SIDE
        corners = np.minimum(cells, np.maximum(0, np.subtract(whole[2:], SIDE))).astype(int).tolist()
        views += [(example, Window(x, y, x + SIDE, y + SIDE).within(whole)) for x, y in corners]
    plain = [
        (each, Window(0, 0, SIDE, SIDE).within(each.scene.grid.window)) for each in examples if not len(each.shapes)
    ]
    return spread(views, PANELS - min(2, len(plain))) + spread(plain, 2)


def spread(views: list[tuple[Example, Window]], count: int) -> list[tuple[Example, Window]]:
    return [views[k] for k in np.linspace(0, len(views) - 1, min(count, len(views))).astype(int)]


def draw_labels(path: Path, examples: Sequence[Example]) -> None:
    views = sample(examples)
    names = sorted({name for example in examples for name in example.classes})
    colours = {name: to_hex(colormaps["hsv"]((0.9 + k / len(names)) % 1)) for k, name in enumerate(names)}
    colours |= {name: colour for name, colour in OTHERS.items() if any(len(getattr(each, name)) for each in examples)}
    columns = min(4, len(views))
    rows = math.ceil(len(views) / columns)
    figure = Figure((4 * columns + 1, 4 * rows + 0.6), layout="constrained")
    for number, (example, window) in enumerate(views, 1):
        axes = figure.add_subplot(rows, columns, number)
        with Reader(example.scene) as reader:
            axes.imshow(picture(reader.read(window)), extent=(window.x0, window.x1, window.y1, window.y0))
        for name, colour in colours.items():
            shapes = getattr(example, name) if name in OTHERS else example.shapes[example.classes == name]
            axes.add_collection(LineCollection(rings(shapes)[0], colors=[colour], linewidths=1.3), autolim=False)
        axes.set_title(f"{example.scene.name[-40:]} {example.split}", fontsize=9, parse_math=False)
        axes.set_axis_off()
    handles = [
        Line2D([], [], color=colour, linewidth=3, label=name.replace("$", r"\$")) for name, colour in colours.items()
    ]
    if handles:
        figure.legend(handles=handles, loc="outside lower center", ncols=min(6, len(handles)), facecolor="#d0d0d0")
    figure.savefig(path)
