from typing import Any

import click

from geoslide.cli import shared


@click.command("info")
@click.argument("scene")
@shared.planning
def command(scene: str, **options: Any) -> None:
    """Show how a scene would be read and tiled."""
    from geoslide.geodesy import parse_crs
    from geoslide.inference.model import load_model
    from geoslide.inventory.reading import read_aoi
    from geoslide.options import Options
    from geoslide.pipeline import Job
    from geoslide.scenes import Reader, open_scene

    settings = Options(**options)
    model = load_model(settings.model)
    opened = open_scene(scene, settings, model.card.resolution)
    source, grid, tiles = opened.source, opened.grid, Job.plan(opened, model, settings, read_aoi(settings.aoi)).tiles()
    with Reader(opened) as reader:
        stretch = (
            "{:.6g} to {:.6g} becomes 0 to 255".format(*reader.stretch) if reader.stretch else "none: no valid pixels"
        )
    steps = [f"{opened.resolution:.3g} m a pixel"] if opened.resolution else []
    steps += ["from an overview"] * (grid.overview is not None) + ["warped to north up"] * bool(
        grid.warp and opened.crs
    )
    side, overlap = settings.tile_size
    rows = {
        "Scene": "{}, {:,} x {:,} pixels, {}, {}".format(opened.name, *opened.stored_size, source.dtype, opened.driver),
        "CRS": parse_crs(opened.crs).name if opened.crs else "none: a photo, mapped in (column, -row)",
        "Bands": "{},{},{} as red, green, blue".format(*source.bands)
        + f"; {source.alpha} as alpha" * bool(source.alpha),
        "Stretch": "none: 8-bit" if source.dtype == "uint8" else stretch,
        "Pixel size": f"{opened.pixel_m:.4g} m on the ground" if opened.pixel_m else "unknown",
        "Read as": ", ".join([f"{grid.width:,} x {grid.height:,} pixels", *steps]),
        "Tiles": f"{len(tiles):,}, "
        + ("cross-cut" if settings.tiling == "crosscut" else f"of {side} px with {overlap} px overlap"),
    }
    for name, text in rows.items():
        click.echo(f"{name:<12}{text}")
