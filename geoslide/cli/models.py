import click


@click.command("models")
def command() -> None:
    """List the shipped models and their scores."""
    from geoslide.models.model import SHIPPED, load_model

    models = [load_model(name) for name in SHIPPED]
    sets = list(models[0].card.scores)
    click.echo(f"{'Model':<24}{'Size':>8}{'Pixel':>8}{'Threshold':>11}" + "".join(f"{name:>12}" for name in sets))
    for model in models:
        name = model.name + " (default)" * (model is models[0])
        card = model.card
        scores = "".join(f"{card.scores[name]:>12.3f}" for name in sets)
        click.echo(f"{name:<24}{len(model.graph) / 1e6:>5.0f} MB{card.resolution:>6} m{card.threshold:>11.2f}{scores}")
    click.echo("\nScores are box AP50 on the development sets; expect less in other regions. For research use only.")
