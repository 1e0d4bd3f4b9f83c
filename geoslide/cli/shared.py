"""Options and wording that several commands use."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from geoslide.common.options import GEOMETRIES, OVERLAP, PRECISIONS, TILE, TILINGS
from geoslide.common.process import core_count, tune

if TYPE_CHECKING:
    import geopandas as gpd

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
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


quiet = click.option("-q", "--quiet", is_flag=True, callback=silence, help="Print only warnings and errors.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
device = click.option("--device", default="auto", metavar="auto|cpu|cuda[:N]", help="auto takes a GPU where one works.")
inventory = click.option("-o", "--output", required=True, metavar="FILE", help="A .geojson, .shp or .gpkg to write.")
reading = together(
    click.option("--resolution", metavar="METRES|native", help="Pixel size to work at. Default: the model's."),
    click.option("--bands", metavar="R,G,B", help="Band numbers from 1, such as 3,2,1, if the file does not say."),
    click.option("--crs", metavar="EPSG:…", help="The scene's CRS, if the file has none."),
)
planning = together(
    click.option("--model", default="default", metavar="NAME|FILE", help="See `geoslide models`."),
    click.option("--tiling", type=click.Choice(TILINGS), default="overlap", help="crosscut is LP-YOLO's scheme."),
    click.option("--tile", type=int, metavar="PX", help=f"Tile side in working pixels. Default: {TILE}."),
    click.option("--overlap", type=int, metavar="PX", help=f"Overlap of tiles. Default: {OVERLAP}."),
    reading,
    click.option("--aoi", metavar="FILE", help="A vector file of the area to look at."),
)
detecting = together(
    planning,
    click.option("--confidence", type=float, metavar="X", help="Lowest confidence to keep. Default: the model's."),
    click.option("--geometry", type=click.Choice(GEOMETRIES), default="box", help="Shapes to write. Default: box."),
    click.option("--thorough", is_flag=True, help="Fuse six scales and turns: more accurate, and six times slower."),
    device,
    click.option("--precision", type=click.Choice(PRECISIONS), default="auto", help="auto: fp16 on a GPU, else int8."),
    overwrite,
    quiet,
)


@contextmanager
def working() -> Iterator[None]:
    """The process is the command's own, so it is tuned; and stdout is for results alone, whatever libraries print."""
    tune(core_count())
    with redirect_stdout(sys.stderr):
        yield


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def area(m2: float) -> str:
    return f"{m2 / 1e6:,.2f} km²" if m2 >= 1e5 else f"{m2:,.0f} m²"


def summary(frame: "gpd.GeoDataFrame", output: str) -> str:
    examined = frame.attrs["examined_km2"]
    resolution = frame.attrs["resolution_m"]
    count = counted(len(frame), "landslide")
    if not frame.attrs["has_data"]:
        return f"Wrote {output}, which is empty."
    if examined is None:
        return f"{count}, in the photo's pixel coordinates. Wrote {output}."
    covered = frame["area_m2"].sum()
    covering = f", covering {area(covered)}," if covered else ""
    return (
        f"{count}{covering} in {examined:,.{2 if examined >= 0.1 else 5}f} km² examined. Wrote {output}.\n"
        f"At {resolution:.3g} m a pixel, the smallest landslide that can show is about "
        f"{SMALLEST_PIXELS * resolution:,.{0 if resolution > 0.5 else 1}f} m across."
    )
