"""A picture of the detections on their scene, with a scale bar and a legend."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from geoslide.common.process import core_count
from geoslide.common.words import counted
from geoslide.geometry import geodesy
from geoslide.geometry.shapes import rings
from geoslide.geometry.tiling import Window
from geoslide.inventory.kml import GRADES, colours
from geoslide.rasters import Pixels, Reader, Scene, plan_scene
from geoslide.rasters.earlier import at_resolution, read_earlier
from geoslide.reports.thumbnail import SIDE, Thumbnail

DPI = 100
LEGEND = 70  # pixels below the picture
NO_DATA = 200  # grey
CLOUD = (196, 184, 240)  # lilac


def picture(pixels: Pixels) -> np.ndarray:
    rgb, valid, cloud = pixels
    image = cv2.copyTo(rgb, valid.view(np.uint8), np.full_like(rgb, NO_DATA))
    if cloud is not None:
        image[cloud] = CLOUD
    return image


def draw_preview(
    path: Path,
    landslides: gpd.GeoDataFrame,
    scene: Scene,
    aoi: shapely.Geometry | None,
    earlier: Sequence[Scene],
    thumbnail: Thumbnail | None,
) -> None:
    """Shows the whole scene, or the area of interest with its landslides; and beside it the `earlier` imagery.

    Without a `thumbnail` of it, the scene is read again.
    """
    shapes = geodesy.placed(landslides.geometry.to_numpy(), ~scene.grid.transform)
    shown = scene.grid.window
    if aoi:
        shown = Window(*shapely.total_bounds([aoi, *shapes]).astype(int).tolist()).grown(32).within(shown)
    zoom = min(1, SIDE / max(shown.width, shown.height))
    small = plan_scene(scene.delivery, scene.enlargement * zoom)
    to_small = ~small.grid.transform @ scene.grid.transform
    corners = (*to_small @ shown[:2], *to_small @ shown[2:])
    window = Window(*map(round, corners)).within(small.grid.window)
    with ExitStack() as stack:

        def opened(each: Scene) -> Reader:
            return stack.enter_context(Reader(each, core_count()))

        pixels = thumbnail.pixels(window) if thumbnail else opened(small).read(window)
        panels = {"": picture(pixels)}
        if earlier:
            readers = [opened(at_resolution(each.delivery, small.resolution)) for each in earlier]
            panels = {"Before": picture(read_earlier(readers, small.footprint, window)), "After": panels[""]}

    longest = max(window.width, window.height)
    width = max(0.4, window.width / longest) * SIDE
    height = max(0.4, window.height / longest) * SIDE + LEGEND
    figure = Figure((len(panels) * width / DPI, height / DPI), DPI)
    lines, owner = rings(geodesy.placed(shapes, to_small))
    line_colours = colours(landslides["confidence"].to_numpy())[owner].tolist()
    for number, (name, panel) in enumerate(panels.items()):
        axes = figure.add_axes((number / len(panels), LEGEND / height, 1 / len(panels), 1 - LEGEND / height))
        axes.imshow(panel, extent=(window.x0, window.x1, window.y1, window.y0), interpolation="none")
        axes.set_axis_off()
        surest_on_top = LineCollection(lines[::-1], colors=line_colours[::-1], linewidths=1.2)
        axes.add_collection(surest_on_top, autolim=False)
        axes.text(0.01, 0.99, name, size=20, va="top", transform=axes.transAxes, backgroundcolor="white")
        add_scale_bar(axes, small, window)
    handles = [Line2D([], [], color=colour, linewidth=3, label=name) for name, colour in GRADES.items()]
    title = f"{counted(len(landslides), 'landslide')}, by confidence. Grey: no data"
    if pixels.cloud is not None and pixels.cloud.any():
        title += ". Lilac: cloud, shadow or snow"
    figure.legend(handles=handles, title=title, loc="lower center", ncols=len(GRADES), frameon=False)
    figure.savefig(path, pil_kwargs={"compress_level": 2})


def add_scale_bar(axes: Axes, scene: Scene, window: Window) -> None:
    pixel = scene.resolution or scene.grid.transform.a
    unit = "m" if scene.resolution else "px"
    room = max(window.width, 0.4 * window.height) * pixel / 4
    power = 10 ** math.floor(math.log10(room))
    length = max(step * power for step in (1, 2, 5) if step * power <= room)
    text = f"{length / 1000:g} km" if unit == "m" and length >= 1000 else f"{length:g} {unit}"
    thickness = max(window.width, window.height) / 300
    bar = AnchoredSizeBar(axes.transData, length / pixel, text, "lower left", 0.5, 1, 4, size_vertical=thickness)
    axes.add_artist(bar)
