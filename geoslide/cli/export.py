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
    from geoslide.common.files import check_not_inputs, check_writable, replacing
    from geoslide.models.deepness import for_deepness
    from geoslide.models.model import load_model, model_path

    check_writable(output, (".onnx",), overwrite)
    check_not_inputs([output], [model_path(model)])
    with replacing(output, overwrite) as staged:
        staged.write_bytes(for_deepness(load_model(model)).SerializeToString())
    click.echo(f"Wrote {output}. In Deepness, choose it as the model and press 'Load default parameters'.", err=True)
