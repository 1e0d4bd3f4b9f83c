import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geoslide.cli import shared

if TYPE_CHECKING:
    from geoslide.common.options import Options


@click.command("info")
@click.argument("source", metavar="SCENE|DATASET")
@click.option("--truth", metavar="FILE", help="The scenes' inventory, which makes them a data set.")
@click.option("--preview", type=Path, metavar="FILE", help="A .png to draw a sample of a data set and its labels.")
@shared.planning
@shared.overwrite
def command(source: str, truth: str | None, preview: Path | None, overwrite: bool, **arguments: Any) -> None:
    """Show how a scene would be read and tiled, or what a data set holds."""
    from geoslide.common.options import Options
    from geoslide.datasets.layout import NoLabels

    options = Options.among(arguments)
    may_be_dataset = Path(source).is_dir() or Path(source).suffix.lower() in (".json", ".xml", ".yaml", ".yml")
    if truth or preview or may_be_dataset:
        try:
            return describe_dataset(source, truth, preview, overwrite, options)
        except NoLabels:
            if truth or preview:
                raise
    describe_scene(source, options)


def describe_dataset(source: str, truth: str | None, preview: Path | None, overwrite: bool, options: "Options") -> None:
    from geoslide.common.files import check_not_inputs, check_writable, replacing
    from geoslide.datasets.examples import described, load_examples
    from geoslide.models.model import load_model

    if preview:
        check_writable(preview, [".png"], overwrite)
    logging.getLogger("geoslide").setLevel(logging.WARNING)  # the line that ends a load is this command's result
    examples = load_examples([source], options, load_model(options.model).card.scale, truth, options.aoi)
    click.echo(f"{described(examples)}.")
    if preview:
        from geoslide.datasets.preview import draw_labels

        check_not_inputs([preview], [file for example in examples for file in example.files])
        with replacing(preview, overwrite) as staged:
            draw_labels(staged, examples)
        click.echo(f"Wrote {preview}.", err=True)


def describe_scene(scene: str, options: "Options") -> None:
    from geoslide.common.addresses import name_of
    from geoslide.engine.jobs import Job
    from geoslide.geometry.geodesy import parse_crs
    from geoslide.models.model import load_model
    from geoslide.rasters import Reader, open_scene
    from geoslide.vectors.reading import read_aoi

    model = load_model(options.model)
    opened = open_scene(scene, options, model.card.scale)
    delivery = opened.delivery
    grid = opened.grid
    job = Job.plan(opened, model, options, read_aoi(options.aoi))
    with Reader(opened) as reader:
        exposure = reader.exposure
    stretch = "none: well-exposed 8-bit" if exposure.has_data else "none: no valid pixels"
    if exposure.stretch:
        stretch = "{:.6g} to {:.6g} becomes 0 to 255".format(*exposure.stretch)
    if delivery.offset:
        stretch += f", after an offset of {delivery.offset:g}"
    bands = ",".join(map(str, delivery.band_numbers))
    if len({band.path for band in delivery.colours}) > 1:
        bands = ", ".join(name_of(band.path) for band in delivery.colours)
    cloud = "found from the imagery" if exposure.sky else "no mask, and none seen"
    crs = opened.crs or delivery.local_crs
    steps = [f"{grid.width:,} x {grid.height:,} pixels"]
    if opened.resolution:
        steps.append(f"{opened.resolution:.3g} m a pixel")
    if grid.overview is not None:
        steps.append("from an overview")
    if grid.warp and opened.crs:
        steps.append("warped to north up")
    alpha = f"; {delivery.alpha.number} as alpha" if delivery.alpha else ""
    tiling = (
        "cross-cut" if options.tiling == "crosscut" else "of {} px with {} px overlap".format(*job.options.tile_size)
    )
    rows = {
        "Scene": "{}, {:,} x {:,} pixels, {}, {}".format(opened.name, *delivery.size, delivery.dtype, delivery.driver),
        "CRS": parse_crs(crs).name if crs else "none: a photo, mapped in (column, -row)",
        "Bands": f"{bands} as red, green, blue{alpha}" + (f"; it {exposure.doubt}" if exposure.doubt else ""),
        "Stretch": stretch,
        "Cloud": ", ".join(name_of(mask.path) for mask in delivery.masks) or cloud,
        "Date": delivery.date or "unknown",
        "Pixel size": f"{delivery.pixel_m:.4g} m on the ground" if delivery.pixel_m else "unknown",
        "Read as": ", ".join(steps),
        "Tiles": f"{len(job.tiles()):,}, {tiling}",
    }
    for name, text in rows.items():
        click.echo(f"{name:<12}{text}")
