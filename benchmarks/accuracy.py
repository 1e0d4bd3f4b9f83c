"""Prints the model card's tables and draws its reliability plot: accuracy.py DATA [PLOT.png]"""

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
from geoslide.models.model import SHIPPED, load_model
from geoslide.training.finishing import run

data = Path(sys.argv[1])
jiuzhaigou = data / "scenes/jiuzhaigou.tif"
hokkaido = data / "scenes/hokkaido_sentinel2"


def scored(source, model, **options):
    return geoslide.evaluate(source, model=model, geometry="outline", **options)


def figures_of(model):
    new = scored(data / "landslides/new_ground.json", model)["by_source"]
    new["Hokkaido"] = scored(hokkaido / "after.tif", model, truth=hokkaido / "scars.geojson")
    familiar = scored(data / "landslides/val.json", model)["by_source"]
    familiar["Jiuzhaigou"] = whole = scored(jiuzhaigou, model)
    alarms = geoslide.detect(data / "scenes/chimanimani_before.tif", model=model)
    return {
        **{f"Area F1, {name}": scores["area_F1"] for name, scores in new.items()},
        "**Their mean**": np.mean([scores["area_F1"] for scores in new.values()]),
        "Area F1, Jiuzhaigou": whole["area_F1"],
        "The same, red and blue swapped": scored(jiuzhaigou, model, bands="3,2,1")["area_F1"],
        **{f"Box AP50, {name}": scores["AP50"] for name, scores in familiar.items()},
        "**Their mean** ": np.mean([scores["AP50"] for scores in familiar.values()]),
        "Jiuzhaigou: hits / false alarms": f"{whole['hits']} / {whole['false_alarms']}",
        "Jiuzhaigou: calibration error": whole["calibration_error"],
        "Hokkaido: mapped area found": f"{new['Hokkaido']['area_recall']:.0%}",
        "Hokkaido: outlined area that is mapped": f"{new['Hokkaido']['area_precision']:.0%}",
        "Namie: detections": len(geoslide.detect(data / "scenes/namie_no_landslides.tif", model=model)),
        "Chimanimani, before: false area": f"{alarms['area_m2'].sum() / 1e6 / alarms.attrs['examined_km2']:.1%}",
    }


def draw_reliability(path):
    figure = Figure((5, 3.6), layout="constrained")
    axes = figure.subplots()
    for model in map(load_model, SHIPPED):
        bins = reliability(*ranked(run(model, load_examples([jiuzhaigou], ReadOptions(), model.card.scale))))
        axes.plot(*bins[bins[:, 2] >= 5, :2].T, "o-", label=model.name, markersize=4)
    axes.plot((0, 1), (0, 1), ":", color="grey")
    axes.set(xlabel="Confidence", ylabel="Share that match a mapped landslide")
    axes.legend()
    figure.savefig(path)


columns = [figures_of(model) for model in SHIPPED]
heading("Accuracy", "", *(f"`{model}`" for model in SHIPPED))
for name in columns[0]:
    row(name, *(f"{column[name]:.2f}" if isinstance(column[name], float) else column[name] for column in columns))
for path in sys.argv[2:]:
    draw_reliability(path)
