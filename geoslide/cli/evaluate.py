import json
from typing import Any

import click

import geoslide
from geoslide.cli import shared
from geoslide.common.words import area, counted

LABELS = {
    "false_alarms_per_km2": "false alarms/km²",
    "area_km2": "examined, km²",
    "mapped_km2": "mapped, km²",
    "found_km2": "found, km²",
    "false_km2": "false, km²",
}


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
    with shared.working():
        scores = geoslide.evaluate(source, **options)
    if options["progress"]:
        click.echo("\n".join(in_words(scores)), err=True)
    if as_json or options["progress"]:
        click.echo(json.dumps(scores))
        return
    click.echo("\n".join(in_words(scores)) + "\n")
    columns = {"all": scores, **scores.pop("by_source", {})}
    width = max(10, *(len(name) + 2 for name in columns))
    click.echo(" " * 22 + "".join(f"{name:>{width}}" for name in columns))
    for key in scores:
        cells = "".join(f"{cell(column[key]):>{width}}" for column in columns.values())
        click.echo(f"{LABELS.get(key, key.replace('_', ' ')):<22}{cells}")


def cell(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def in_words(scores: dict[str, Any]) -> list[str]:
    at = f" at confidence {scores['threshold']:g}" if scores["threshold"] else ""
    lines = [
        f"Of {counted(scores['landslides'], 'mapped landslide')}, {scores['hits']:,} were found{at} and "
        f"{scores['misses']:,} missed, with {counted(scores['false_alarms'], 'false alarm')}."
    ]
    if scores["area_F1"] is not None:
        false_share = 1 - scores["area_precision"] if scores["hits"] + scores["false_alarms"] else 0
        lines.append(
            f"By area, {scores['area_recall']:.0%} of the mapped ground was found, and {false_share:.0%} of the "
            f"outlined ground is false (area F1 {scores['area_F1']:.2f})."
        )
    if scores["mapped_km2"] is not None:
        lines.append(
            f"That is {area(scores['found_km2'] * 1e6)} found of {area(scores['mapped_km2'] * 1e6)} "
            f"mapped, and {area(scores['false_km2'] * 1e6)} false."
        )
    elif scores["AP50"] is None and scores["landslides"]:
        lines.append("They are mapped as points, so one is found if it falls in a detection.")
    elif scores["area_F1"] is None and scores["landslides"]:
        lines.append("Scores by area need outlines on both sides: detect with --geometry outline.")
    return lines
