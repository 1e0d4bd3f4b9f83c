from typing import Any

import click

from geoslide.cli import shared


@click.command("info")
@click.argument("scene")
@shared.planning
def command(scene: str, **arguments: Any) -> None:
    """Show how a scene would be read and tiled."""
    from geoslide.common.options import Options
    from geoslide.engine.jobs import Job
    from geoslide.geometry.geodesy import parse_crs
    from geoslide.inventory.reading import read_aoi
    from geoslide.models.model import load_model
    from geoslide.rasters import Reader, open_scene

    options = Options.among(arguments)
    model = load_model(options.model)
    opened = open_scene(scene, options, model.card.scale)
    delivery = opened.delivery
    grid = opened.grid
    tiles = Job.plan(opened, model, options, read_aoi(options.aoi)).tiles()
    with Reader(opened) as reader:
        stretch = "none: 8-bit" if delivery.dtype == "uint8" else "none: no valid pixels"
        if reader.stretch:
            stretch = "{:.6g} to {:.6g} becomes 0 to 255".format(*reader.stretch)
    steps = [f"{grid.width:,} x {grid.height:,} pixels"]
    if opened.resolution:
        steps.append(f"{opened.resolution:.3g} m a pixel")
    if grid.overview is not None:
        steps.append("from an overview")
    if grid.warp and opened.crs:
        steps.append("warped to north up")
    alpha = f"; {delivery.alpha.number} as alpha" if delivery.alpha else ""
    tiling = "cross-cut" if options.tiling == "crosscut" else "of {} px with {} px overlap".format(*options.tile_size)
    rows = {
        "Scene": "{}, {:,} x {:,} pixels, {}, {}".format(opened.name, *delivery.size, delivery.dtype, delivery.driver),
        "CRS": parse_crs(opened.crs).name if opened.crs else "none: a photo, mapped in (column, -row)",
        "Bands": "{},{},{} as red, green, blue".format(*delivery.band_numbers) + alpha,
        "Stretch": stretch,
        "Pixel size": f"{delivery.pixel_m:.4g} m on the ground" if delivery.pixel_m else "unknown",
        "Read as": ", ".join(steps),
        "Tiles": f"{len(tiles):,}, {tiling}",
    }
    for name, text in rows.items():
        click.echo(f"{name:<12}{text}")
