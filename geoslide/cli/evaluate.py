import json
from typing import Any

import click

import geoslide
from geoslide.cli import shared

LABELS = {"outline_IoU": "outline IoU", "false_alarms_per_km2": "false alarms/km²", "area_km2": "area, km²"}


@click.command("evaluate")
@click.argument("source", metavar="DETECTIONS|DATASET")
@click.option("--truth", metavar="FILE", help="The inventory to score against.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not a table.")
@click.option("--plot", metavar="FILE", help="A .png of precision against recall, and of reliability.")
@click.option("--matches", metavar="FILE", help="A layer of hits, misses and false alarms to write.")
@shared.detecting
def command(source: str, as_json: bool, **options: Any) -> None:
    """Score detections against an inventory, or a model on a data set.

    \b
    geoslide evaluate slides.geojson --truth inventory.shp --aoi mapped.geojson
    geoslide evaluate labels.json --model mine.onnx --json
    """
    scores = geoslide.evaluate(source, **options)
    if as_json:
        click.echo(json.dumps(scores))
        return
    columns = {"all": scores, **scores.pop("by_source", {})}
    width = max(10, *(len(name) + 2 for name in columns))
    click.echo(" " * 22 + "".join(f"{name:>{width}}" for name in columns))
    for key in scores:
        cells = (
            "-" if (n := column[key]) is None else f"{n:.3f}" if isinstance(n, float) else n
            for column in columns.values()
        )
        click.echo(f"{LABELS.get(key, key.replace('_', ' ')):<22}" + "".join(f"{cell:>{width}}" for cell in cells))
