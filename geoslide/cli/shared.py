"""Options and wording that several commands use."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from geoslide.common.options import GEOMETRIES, MIN_SLOPE, PRECISIONS, TILINGS
from geoslide.common.process import core_count, tune
from geoslide.common.words import area, counted

if TYPE_CHECKING:
    import geopandas as gpd

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
NO_SCALE = (
    "It has no scale, so unless --resolution is native it was reduced to about 320 px a side, which suits one slope. "
    "For a wider view, give --pixel-size METRES."
)
MANY = 5  # candidates just under the threshold, at least
SMALLEST_PIXELS = 8  # across: about the smallest landslide that the models were trained on


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def silence(ctx: click.Context, param: click.Parameter, quiet: bool) -> bool:
    if quiet:
        logging.getLogger("geoslide").setLevel(logging.WARNING)
    return quiet


def print_progress(status: str, share: float) -> None:
    click.echo(f"Progress: {share:.4f} {status}", err=True)


# For the QGIS plugin: progress comes as lines, and results as JSON.
for_program = click.option(
    "--for-program",
    "progress",
    is_flag=True,
    hidden=True,
    callback=lambda ctx, param, on: print_progress if on else None,
)
quiet = click.option("-q", "--quiet", is_flag=True, callback=silence, help="Print only warnings and errors.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
device = click.option("--device", default="auto", metavar="auto|cpu|cuda[:N]", help="auto takes a GPU where one works.")
inventory = click.option("-o", "--output", required=True, metavar="FILE", help="A .gpkg, .geojson, .shp, .kml or .kmz.")
report = click.option("--report", metavar="FILE", help="An .html report to write.")
probability = click.option("--probability", metavar="FILE", help="A .tif to write the chance of landslide ground to.")
reading = together(
    click.option("--resolution", metavar="METRES|native", help="Pixel size to work at. Default: the model's."),
    click.option("--bands", metavar="R,G,B", help="Band numbers from 1, such as 3,2,1, if the file does not say."),
    click.option("--crs", metavar="EPSG:…", help="The scene's CRS, if the file has none."),
    click.option("--pixel-size", type=float, metavar="METRES", help="A photo's pixel on the ground."),
    click.option("--mask", metavar="FILE", help="A raster or polygons of cloud, or other ground to leave out."),
)
planning = together(
    click.option("--model", default="default", metavar="NAME|FILE", help="See `geoslide models`."),
    click.option("--tiling", type=click.Choice(TILINGS), default="overlap", help="crosscut is LP-YOLO's scheme."),
    click.option("--tile", type=int, metavar="PX", help="Tile side in working pixels. Default: the model's."),
    click.option("--overlap", type=int, metavar="PX", help="Overlap of tiles. Default: the model's."),
    reading,
    click.option("--aoi", metavar="FILE", help="A vector file of the area to look at."),
)
detecting = together(
    planning,
    click.option("--confidence", type=float, metavar="X", help="Lowest confidence to keep. Default: the model's."),
    click.option("--geometry", type=click.Choice(GEOMETRIES), default="box", help="Shapes to write. Default: box."),
    click.option("--min-area", type=float, metavar="M2", help="Smallest area to keep. Default: what the pixels show."),
    click.option("--before", metavar="SCENE|FOLDER", help="Earlier imagery. Landslides that it shows are left out."),
    click.option("--keep-old", is_flag=True, help="Keep those too, marked as old."),
    click.option("--dem", metavar="FILE|FOLDER", help="Adds slope, aspect and heights, and leaves out flat ground."),
    click.option("--min-slope", type=float, default=MIN_SLOPE, metavar="DEGREES", help=f"Default: {MIN_SLOPE:g}."),
    click.option("--thorough", is_flag=True, help="Fuse six scales and turns: more accurate, and six times slower."),
    device,
    click.option("--precision", type=click.Choice(PRECISIONS), default="auto", help="auto: fp16 on a GPU, else int8."),
    overwrite,
    quiet,
    for_program,
)


@contextmanager
def working() -> Iterator[None]:
    """The process is the command's own, so it is tuned; and stdout is for results alone, whatever libraries print."""
    tune(core_count())
    with redirect_stdout(sys.stderr):
        yield


def summary(frame: "gpd.GeoDataFrame", output: str) -> str:
    examined = frame.attrs["examined_km2"]
    count = counted(len(frame), "landslide")
    if not frame.attrs["has_data"]:
        return f"Wrote {output}, which is empty."
    if examined is None:
        return "\n".join([f"{count}, in the photo's pixel coordinates. Wrote {output}.", NO_SCALE, *hint(frame)])
    lines = [f"{count}{covering(frame)} in {examined:,.{2 if examined >= 0.1 else 5}f} km² examined. Wrote {output}."]
    if frame.attrs["cloud_km2"]:
        lines.append(f"{area(frame.attrs['cloud_km2'] * 1e6)} under cloud, shadow or snow could not be examined.")
    lines += about_change(frame) + about_slope(frame)
    pixel = max(frame.attrs["resolution_m"], frame.attrs["pixel_m"])  # enlarging shows nothing more
    smallest = f"{SMALLEST_PIXELS * pixel:,.{0 if pixel > 0.5 else 1}f} m"
    lines.append(f"At {pixel:.3g} m a pixel, a landslide needs to be about {smallest} across to show well.")
    return "\n".join(lines + hint(frame))


def covering(frame: "gpd.GeoDataFrame") -> str:
    whole = frame["area_m2"].sum()
    if not whole:
        return ""
    if "inside_aoi_m2" not in frame.attrs:
        return f", covering {area(whole)},"
    return f", covering {area(frame.attrs['inside_aoi_m2'])} of the area of interest ({area(whole)} in all),"


def about_change(frame: "gpd.GeoDataFrame") -> list[str]:
    if "change" not in frame:
        return []
    counts = frame["change"].value_counts()
    kinds = {"new": "new", "enlarged": "enlarged", "old": "old", "unknown": "that could not be compared"}
    kept = ", ".join(f"{counts[kind]:,} {words}" for kind, words in kinds.items() if kind in counts) or "none is new"
    old = frame.attrs["left_out"]["old"]
    return [
        f"Against the earlier image: {kept}." + f" Left out {old:,} that it shows too (see --keep-old)." * bool(old)
    ]


def about_slope(frame: "gpd.GeoDataFrame") -> list[str]:
    counts = frame.attrs["left_out"]
    lines = [f"Left out {counts['flat']:,} on flat ground (see --min-slope)."] if counts["flat"] else []
    if unknown := frame.attrs["slope_unknown"]:
        lines.append(f"Kept {unknown:,} whatever their slope, as the DEM has no data there or is coarser than 35 m.")
    return lines


def hint(frame: "gpd.GeoDataFrame") -> list[str]:
    """Zero is a claim too."""
    count = frame.attrs["just_under"]
    if count < max(MANY, len(frame) / 2):
        return []
    from geoslide.models.confidence import JUST_UNDER

    lower = frame.attrs["threshold"] * JUST_UNDER
    return [f"{count:,} more candidates lie just under the threshold. To see them, add --confidence {lower:g}."]
