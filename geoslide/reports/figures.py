"""The report's map, frequency-area plot and image chips."""

import math
from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import shapely
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from geoslide.geometry import geodesy
from geoslide.geometry.shapes import rings
from geoslide.geometry.tiling import Window
from geoslide.rasters import Reader, Scene
from geoslide.rasters.placing import onto_scene
from geoslide.reports.preview import GRADES, colours, picture

MOST_POINTS = 100_000
LARGEST_CHIP = 2048
STATUS_COLOURS = {"done": "#00a078", "failed": "#c80000", "cloud": "#8c78dc"}


def map_figure(landslides: gpd.GeoDataFrame, coverage: gpd.GeoDataFrame) -> Figure:
    figure = Figure((9, 7), layout="constrained")
    shown = coverage[~coverage.geometry.isna()]
    axes = figure.subplots()
    axes.set(xlabel="Longitude", ylabel="Latitude", facecolor="#22262b")
    axes.ticklabel_format(useOffset=False)
    if len(shown):
        crs = shown.crs.srs
        shapes = shown.geometry.to_numpy()
        near, lat = geodesy.reprojected(shapes[:1], crs, geodesy.WGS84)[0].bounds[:2]  # keeps the antimeridian whole
        lines, owner = rings(geodesy.reprojected(shapes, crs, geodesy.WGS84, np.full(len(shapes), near)))
        axes.add_collection(
            LineCollection(lines, colors=shown["status"].map(STATUS_COLOURS).to_numpy()[owner].tolist(), linewidths=0.8)
        )
        points = landslides[:: -math.ceil(max(1, len(landslides)) / MOST_POINTS)]
        lon = geodesy.unwrapped(points["lon"], near)
        size = 12 if len(points) < 2000 else 2
        axes.scatter(
            lon, points["lat"], size, colours(points["confidence"].to_numpy()).tolist(), linewidths=0, zorder=3
        )
        axes.set_aspect(1 / max(0.05, math.cos(math.radians(lat))), "datalim")
    handles = [Line2D([], [], color=colour, marker="o", linestyle="", label=name) for name, colour in GRADES.items()]
    handles += [
        Line2D([], [], color=colour, label=name)
        for name, colour in zip(("Examined", "Failed", "Cloud"), STATUS_COLOURS.values())
    ]
    figure.legend(
        handles=handles,
        loc="outside lower center",
        ncols=7,
        frameon=False,
        title="Landslides by confidence, and scenes",
    )
    return figure


def frequency_area_figure(areas: np.ndarray) -> Figure | None:
    """Probability density in logarithmic bins. None if there is too little to plot."""
    areas = areas[areas > 0]
    if len(np.unique(areas)) < 2:
        return None
    edges = np.geomspace(areas.min(), areas.max(), min(30, 2 + math.isqrt(len(areas))))
    density = np.histogram(areas, edges, density=True)[0]
    figure = Figure((7, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.loglog(np.sqrt(edges[1:] * edges[:-1])[density > 0], density[density > 0], "o")
    axes.set(xlabel="Landslide area (m²)", ylabel="Probability density (m⁻²)")
    axes.grid(alpha=0.3)
    return figure


def chip_figures(landslides: gpd.GeoDataFrame, scene: Scene) -> Sequence[Figure]:
    """Each landslide in its surroundings."""
    figures = []
    with Reader(scene) as reader:
        for shape, colour in zip(
            onto_scene(landslides.geometry, scene.footprint), colours(landslides["confidence"].to_numpy())
        ):
            x0, y0, x1, y1 = shape.bounds
            figure = Figure((2, 2))
            x = round((x0 + x1) / 2)
            y = round((y0 + y1) / 2)
            half = round(0.75 * max(x1 - x0, y1 - y0, 64))
            window = Window(x, y, x, y).grown(min(half, LARGEST_CHIP // 2))
            axes = figure.add_axes((0, 0, 1, 1))
            axes.imshow(picture(reader.read(window)), extent=(window.x0, window.x1, window.y1, window.y0))
            axes.add_collection(
                LineCollection(rings(np.array([shapely.buffer(shape, 0)]))[0], colors=colour), autolim=False
            )
            axes.set_axis_off()
            figures.append(figure)
    return figures
