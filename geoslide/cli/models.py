import click


@click.command("models")
def command() -> None:
    """List the shipped models and their scores."""
    from geoslide.models.model import SHIPPED, load_model

    models = [load_model(name) for name in SHIPPED]
    click.echo(f"{'Model':<26}{'Size':>6}{'Threshold':>11}{'Box AP50':>10}{'Area F1':>9}")
    for model in models:
        name = model.name + " (default)" * (model is models[0])
        scores = f"{model.card.scores['AP50']:>10.2f}{model.card.scores['area_F1']:>9.2f}"
        click.echo(f"{name:<26}{len(model.graph) / 1e6:>3.0f} MB{model.card.threshold:>11.2f}{scores}")
    click.echo("\nBox AP50 is on ground like that of training, and area F1 on new ground. For research use only.")
