"""The plot of a training run."""

from pathlib import Path

from matplotlib.figure import Figure

from geoslide.files import replacing
from geoslide.training.learner import LOSSES


def draw_curves(path: Path, history: list[dict[str, float]]) -> None:
    figure = Figure((10, 4.5), layout="constrained")
    for axes, title, names in zip(
        figure.subplots(1, 2), ("Training losses", "Validation"), (LOSSES, ("AP50", "F1", "AP"))
    ):
        for name in names:
            if any(row.get(name) for row in history) or title == "Validation":
                axes.plot(*zip(*((row["images"], row[name]) for row in history if name in row)), "o-", label=name)
        best = max(reversed(history), key=lambda row: row["AP50"] + row["F1"])
        axes.axvline(best["images"], color="grey", linestyle=":", label="snapshot kept")
        axes.set(title=title, xlabel="Images seen", ylim=(0, None))
        axes.legend()
    with replacing(path) as staged:
        figure.savefig(staged)
