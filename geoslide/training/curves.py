"""The plot of a training run."""

from pathlib import Path

from matplotlib.figure import Figure

from geoslide.common.files import replacing
from geoslide.training.finishing import merit
from geoslide.training.learner import LOSSES


def draw_curves(path: Path, history: list[dict[str, float]]) -> None:
    figure = Figure((10, 4.5), layout="constrained")
    best = max(reversed(history), key=merit)
    panels = {"Training losses": LOSSES, "Validation": ("AP50", "F1", "area_F1", "AP")}
    for axes, (title, names) in zip(figure.subplots(1, 2), panels.items()):
        for name in names:
            rows = [row for row in history if name in row]
            if any(row[name] for row in rows):
                axes.plot([row["images"] for row in rows], [row[name] for row in rows], "o-", label=name)
        axes.axvline(best["images"], color="grey", linestyle=":", label="snapshot kept")
        axes.set(title=title, xlabel="Images seen", ylim=(0, None))
        axes.legend()
    with replacing(path) as staged:
        figure.savefig(staged)
