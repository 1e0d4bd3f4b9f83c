from typing import Any

import click

import geoslide
from geoslide.cli import shared
from geoslide.training.recipes import ARCHITECTURES, ATTENTION_PLACES, ATTENTIONS, RECIPES


@click.command("train")
@click.argument("datasets", nargs=-1, required=True, metavar="DATASET...")
@click.option("-o", "--output", required=True, metavar="FILE", help="The .onnx model to write.")
@click.option("--from", "from_", metavar="NAME|FILE", help="The model to fine-tune. Default: the default model.")
@click.option("--arch", type=click.Choice(ARCHITECTURES), help="Train this network anew instead.")
@click.option("--attention", type=click.Choice(ATTENTIONS), help="A new YOLOX-Pro's attention block. Default: ca.")
@click.option("--attention-at", type=click.Choice(ATTENTION_PLACES), help="Where it goes. Default: dark2.")
@click.option("--minutes", type=float, help="How long to train.")
@click.option("--epochs", type=int, help="Or how many passes over the labelled ground.")
@click.option("--truth", metavar="FILE", help="The scenes' inventory. Default: a vector file of the same name.")
@click.option("--aoi", metavar="FILE", help="A vector file of the part that was mapped.")
@click.option("--val", metavar="DATASET", help="Validation data. Default: a fifth of the ground, set aside.")
@click.option("--hold-out", metavar="SOURCE", multiple=True, help="Leave out a COCO `source` altogether.")
@click.option("--recipe", type=click.Choice(list(RECIPES)), default="default", help="See docs/training.md.")
@click.option("--teacher", metavar="NAME|PATH|none", help="A DINOv2, or geoslide models joined by commas.")
@click.option("--batch", type=int, metavar="N", help="Images a step. Default: the recipe's.")
@click.option("--seed", type=int, default=0)
@click.option("--compile", is_flag=True, help="Use torch.compile: minutes to start, then faster on a GPU.")
@shared.reading
@shared.device
@shared.overwrite
@shared.quiet
@shared.for_program
def command(datasets: tuple[str, ...], output: str, **options: Any) -> None:
    """Fine-tune a model on your own inventory, or train one anew. Run it again to carry on.

    \b
    geoslide train scene.tif --truth inventory.shp --aoi mapped.geojson -o mine.onnx --minutes 10
    """
    with shared.working():
        geoslide.train(datasets, output, **options)
