from pathlib import Path

import click

from geoslide.cli import shared


@click.command("export")
@click.argument("model", metavar="NAME|FILE")
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help="The .onnx file to write.")
@click.option("--for", "target", required=True, type=click.Choice(["deepness"]), help="The program that will run it.")
@shared.overwrite
def command(model: str, output: Path, target: str, overwrite: bool) -> None:
    """Write a model for QGIS's Deepness plugin."""
    from geoslide.files import check_writable, replacing
    from geoslide.inference.deepness import for_deepness
    from geoslide.inference.model import load_model

    check_writable(output, (".onnx",), overwrite)
    with replacing(output) as staged:
        staged.write_bytes(for_deepness(load_model(model)).SerializeToString())
    click.echo(f"Wrote {output}. In Deepness, choose it as the model and press 'Load default parameters'.", err=True)
