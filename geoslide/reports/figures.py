"""A survey's map of scenes, and the report's plots."""

import math

import geopandas as gpd
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from geoslide.geometry import geodesy
from geoslide.geometry.shapes import rings
from geoslide.inventory.kml import GRADES, colours

MOST_POINTS = 100_000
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
    figure = Figure((7, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.loglog(np.sqrt(edges[1:] * edges[:-1])[density > 0], density[density > 0], "o")
    axes.set(xlabel="Landslide area (m²)", ylabel="Probability density (m⁻²)")
    axes.grid(alpha=0.3)
    return figure


def terrain_figure(slopes: np.ndarray, aspects: np.ndarray) -> Figure | None:
    if np.isnan(slopes).all():
        return None
    figure = Figure((7, 2.9), layout="constrained")
    left = figure.add_subplot(1, 2, 1, xlabel="Mean slope (°)", ylabel="Landslides")
    left.hist(slopes[np.isfinite(slopes)], range(0, max(50, int(np.nanmax(slopes)) + 6), 5), edgecolor="white")
    right = figure.add_subplot(1, 2, 2, projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    sectors = np.rint(aspects[np.isfinite(aspects)] / 45).astype(int) % 8
    directions = np.radians(np.arange(0, 360, 45))
    right.bar(directions, np.bincount(sectors, minlength=8), np.radians(42))
    right.set_xticks(directions, ["N", "NE", "E", "SE", "S", "SW", "W", "NW"])
    right.tick_params(axis="y", labelsize=7)
    return figure
