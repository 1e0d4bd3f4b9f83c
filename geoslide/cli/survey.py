from typing import Any

import click

import geoslide
from geoslide.cli import shared
from geoslide.common.words import counted


@click.command("survey")
@click.argument("scenes", nargs=-1, required=True, metavar="FOLDER|SCENE|LIST.txt...")
@shared.inventory
@shared.report
@click.option("--preview", metavar="FILE", help="A .png to draw the map of scenes and landslides.")
@click.option("--workers", type=int, metavar="N", help="Processes. Default: by the GPUs, or else by the cores.")
@click.option("--ray", metavar="ADDRESS|local", help="Run on a Ray cluster.")
@shared.probability
@shared.detecting
def command(scenes: tuple[str, ...], output: str, **options: Any) -> None:
    """Map many scenes into one inventory. Run it again to carry on, or to add scenes.

    \b
    geoslide survey imagery/ -o region.gpkg --report report.html
    """
    with shared.working():
        frame = geoslide.survey(scenes, output, **options)
    if not options["quiet"]:
        click.echo(shared.summary(frame, output), err=True)
    if failed := frame.attrs["failed"]:
        raise click.ClickException(
            f"{counted(len(failed), 'scene')} failed, as named above. Mend or remove them, and run again."
        )
