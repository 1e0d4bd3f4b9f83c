from typing import Any

import click

from geoslide.cli import shared


@click.command("info")
@click.argument("scene")
@shared.planning
def command(scene: str, **arguments: Any) -> None:
    """Show how a scene would be read and tiled."""
    from geoslide.common.addresses import name_of
    from geoslide.common.options import Options
    from geoslide.engine.jobs import Job
    from geoslide.geometry.geodesy import parse_crs
    from geoslide.models.model import load_model
    from geoslide.rasters import Reader, open_scene
    from geoslide.vectors.reading import read_aoi

    options = Options.among(arguments)
    model = load_model(options.model)
    opened = open_scene(scene, options, model.card.scale)
    delivery = opened.delivery
    grid = opened.grid
    tiles = Job.plan(opened, model, options, read_aoi(options.aoi)).tiles()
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
    tiling = "cross-cut" if options.tiling == "crosscut" else "of {} px with {} px overlap".format(*options.tile_size)
    rows = {
        "Scene": "{}, {:,} x {:,} pixels, {}, {}".format(opened.name, *delivery.size, delivery.dtype, delivery.driver),
        "CRS": parse_crs(crs).name if crs else "none: a photo, mapped in (column, -row)",
        "Bands": f"{bands} as red, green, blue{alpha}" + (f"; it {exposure.doubt}" if exposure.doubt else ""),
        "Stretch": stretch,
        "Cloud": ", ".join(name_of(mask.path) for mask in delivery.masks) or cloud,
        "Date": delivery.date or "unknown",
        "Pixel size": f"{delivery.pixel_m:.4g} m on the ground" if delivery.pixel_m else "unknown",
        "Read as": ", ".join(steps),
        "Tiles": f"{len(tiles):,}, {tiling}",
    }
    for name, text in rows.items():
        click.echo(f"{name:<12}{text}")
