from typing import Any

import click

import geoslide
from geoslide.cli import shared


@click.command("detect")
@click.argument("scene")
@shared.inventory
@click.option("--preview", metavar="FILE", help="A .png to draw the detections on the scene.")
@shared.report
@shared.probability
@shared.detecting
def command(scene: str, output: str, **options: Any) -> None:
    """Map the landslides in one scene: a raster, a product or a STAC item, by its path or address.

    \b
    geoslide detect scene.tif -o slides.geojson
    geoslide detect scene.tif -o slides.gpkg --geometry outline --preview look.png
    """
    with shared.working():
        frame = geoslide.detect(scene, output, **options)
    if not options["quiet"]:
        click.echo(shared.summary(frame, output), err=True)
