"""A picture of the detections on their scene, with a scale bar and a legend."""

import math
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from geoslide import geodesy
from geoslide.files import PathLike, replacing
from geoslide.inference.devices import core_count
from geoslide.options import Reading
from geoslide.scenes import Reader, Scene, open_scene
from geoslide.tiling import Window

SIDE, DPI = 1600, 100
NO_DATA = 200  # grey
GRADES = {"Under 0.4": "#00e5ff", "0.4 to 0.6": "#ffea00", "0.6 to 0.8": "#ff9100", "0.8 and over": "#ff1744"}


def colours(confidence: np.ndarray) -> np.ndarray:
    """As in the QGIS style."""
    return np.array(list(GRADES.values()))[np.digitize(confidence, (0.4, 0.6, 0.8))]


def rings(shapes: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Every ring's points, and the number of its shape."""
    parts, owner = shapely.get_parts(shapes, return_index=True)
    lines, part = shapely.get_rings(parts, return_index=True)
    points, line = shapely.get_coordinates(lines, return_index=True)
    return np.split(points, np.flatnonzero(np.diff(line)) + 1) if len(lines) else [], owner[part]


def picture(reader: Reader, window: Window) -> np.ndarray:
    rgb, valid = reader.read(window)
    return np.where(valid[..., None], rgb, np.uint8(NO_DATA))


def draw_preview(
    path: Path, frame: gpd.GeoDataFrame, source: PathLike, how: Reading, scene: Scene, aoi: shapely.Geometry | None
) -> None:
    """Shows the whole scene, or the area of interest with its landslides."""
    shapes, shown = geodesy.placed(frame.geometry.to_numpy(), ~scene.grid.transform), scene.grid.window
    if aoi:
        shown = Window(*shapely.total_bounds([aoi, *shapes]).astype(int).tolist()).grown(32).within(shown)
    small = open_scene(source, how, zoom=min(1, SIDE / max(shown.width, shown.height)))
    to_small = ~small.grid.transform @ scene.grid.transform
    window = Window(*(round(n) for corner in (shown[:2], shown[2:]) for n in to_small @ corner)).within(
        small.grid.window
    )
    with Reader(small, core_count()) as reader:
        image = picture(reader, window)

    width, height = (max(0.4, side / max(window.width, window.height)) * SIDE for side in (window.width, window.height))
    figure = Figure((width / DPI, (height + 70) / DPI), DPI)
    axes = figure.add_axes((0, 70 / (height + 70), 1, height / (height + 70)))
    axes.imshow(image, extent=(window.x0, window.x1, window.y1, window.y0))
    axes.set_axis_off()
    lines, owner = rings(geodesy.placed(shapes, to_small)[::-1])
    axes.add_collection(
        LineCollection(lines, colors=colours(frame["confidence"].to_numpy()[::-1])[owner].tolist(), linewidths=1.2),
        autolim=False,
    )

    pixel, unit = (small.resolution, "m") if small.resolution else (small.grid.transform.a, "px")
    room = max(window.width, 0.4 * window.height) * pixel / 4
    length = max(n for step in (1, 2, 5) if (n := step * 10 ** math.floor(math.log10(room))) <= room)
    text = f"{length / 1000:g} km" if unit == "m" and length >= 1000 else f"{length:g} {unit}"
    thickness = max(window.width, window.height) / 300
    axes.add_artist(
        AnchoredSizeBar(axes.transData, length / pixel, text, "lower left", 0.5, 1, 4, size_vertical=thickness)
    )
    handles = [Line2D([], [], color=colour, linewidth=3, label=name) for name, colour in GRADES.items()]
    title = f"{len(frame):,} landslide{'s' * (len(frame) != 1)}, by confidence. Grey: no data"
    figure.legend(handles=handles, title=title, loc="lower center", ncols=len(GRADES), frameon=False)
    with replacing(path) as staged:
        figure.savefig(staged, pil_kwargs={"compress_level": 2})
