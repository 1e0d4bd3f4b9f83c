from typing import Any

import click

import geoslide
from geoslide.cli import shared
from geoslide.common.words import counted


@click.command("report")
@click.argument("inventory")
@click.option("-o", "--output", required=True, metavar="FILE", help="The .html page to write.")
@click.option("--imagery", metavar="SCENE|FOLDER", help="To show under the map, and as chips.")
@click.option("--before", metavar="SCENE|FOLDER", help="Earlier imagery, to show beside those chips.")
@click.option("--dem", metavar="FILE|FOLDER", help="For slope and aspect.")
@click.option(
    "--aoi", metavar="FILE", help="The ground that was examined. Default: the layer coverage, or the imagery."
)
@click.option(
    "--exposed", metavar="FILE", multiple=True, help="Roads, rivers or villages. Give it once for each layer."
)
@click.option("--within", type=float, default=0, metavar="METRES", help="Count what lies this near. Default: 0.")
@click.option("--cell", type=float, metavar="METRES", help="The side of the density grid's cells.")
@click.option("--layers", metavar="FILE", help="A .gpkg for the layers density and exposed; a .csv goes beside it.")
@click.option("--bands", metavar="R,G,B", help="The imagery's band numbers, if it does not say.")
@click.option("--crs", metavar="EPSG:…", help="The imagery's CRS, if it has none.")
@shared.overwrite
@shared.quiet
@shared.for_program
def command(inventory: str, output: str, quiet: bool, progress: object, **options: Any) -> None:
    """Make a report of any inventory: its density, what was hit, and a map.

    \b
    geoslide report reviewed.gpkg -o report.html --imagery scenes/ --exposed roads.gpkg --layers results.gpkg
    """
    with shared.working():
        result = geoslide.report(inventory, output, **options)
    if not quiet:
        rejected = f", without {result['rejected']:,} rejected" if result["rejected"] else ""
        click.echo(f"{counted(result['landslides'], 'landslide')}{rejected}. Wrote {output}.", err=True)
