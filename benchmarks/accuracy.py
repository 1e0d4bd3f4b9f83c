"""Prints the model card's table and draws its reliability plot: accuracy.py DATA [PLOT.png]"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from timing import heading, row

import geoslide
from geoslide.common.options import ReadOptions
from geoslide.datasets import load_examples
from geoslide.evaluation.calibration import reliability
from geoslide.evaluation.matching import ranked
from geoslide.geometry.scale import Scale
from geoslide.models.model import SHIPPED, load_model
from geoslide.training.finishing import run

data = Path(sys.argv[1])
figure = Figure((10, 3.6), layout="constrained")
scene = data / "scenes/jiuzhaigou.tif"
modes = {
    "INT8": {"precision": "int8"},
    "fp32": {"precision": "fp32"},
    "INT8, thorough": {"precision": "int8", "thorough": True},
}
heading(
    "Accuracy",
    "Model",
    "Mode",
    "Bijie",
    "Valleys",
    "Jiuzhaigou",
    "Mean",
    "F1",
    "Outline IoU",
    "Calibration error",
    "Namie",
)
for name, axes in zip(SHIPPED, figure.subplots(1, 3, sharey=True)):
    for mode, options in modes.items():
        chips = geoslide.evaluate(data / "landslides/val.json", model=name, **options)["by_source"]
        whole = geoslide.evaluate(scene, model=name, **options)
        ap50 = [scores["AP50"] for scores in (*chips.values(), whole)]
        figures = (*ap50, np.mean(ap50), whole["F1_at_threshold"], whole["outline_IoU"], whole["calibration_error"])
        alarms = len(geoslide.detect(data / "scenes/namie_no_landslides.tif", model=name, **options))
        row(f"`{name}`", mode, *(f"{value:.3f}" for value in figures), alarms)
        bins = reliability(*ranked(run(load_model(name), load_examples([scene], ReadOptions(), Scale()), **options)))
        axes.plot(*bins[bins[:, 2] >= 5, :2].T, "o-", label=mode, markersize=4)
    axes.plot((0, 1), (0, 1), ":", color="grey")
    axes.set(title=name, xlabel="Confidence")
figure.axes[0].set(ylabel="Share that match a mapped landslide")
figure.axes[0].legend()
for path in sys.argv[2:]:
    figure.savefig(path)
