"""Makes a shipped model file: ship_model.py WEIGHTS DATA

WEIGHTS is NAME.safetensors or a model from `geoslide train`, named as it is to ship. DATA holds landslides/ and
scenes/. INT8's ranges come from training images alone. Calibration and threshold are fitted on val.json.
"""

import sys
from pathlib import Path

from safetensors.torch import load_file

import geoslide
from geoslide.common.options import ReadOptions
from geoslide.datasets import load_examples
from geoslide.geometry.scale import Scale
from geoslide.models.model import Card, load_model
from geoslide.networks.convert import to_model
from geoslide.training.finishing import amended, finish

CREDITS = (
    "Research use only. Trained on landslides mapped by Ji et al. 2020 (Bijie), the authors of MTGF-SAM (Jiuzhaigou), "
    "Zeng et al. 2021 (Sichuan), Xu et al. 2024 (CAS), XiaoAo2019 (Hokkaido) and Meena et al. 2023 (HR-GLDD), and on "
    "RSSCN7, NWPU-RESISC45, AID, Planet and UC Merced images. See the model card."
)

weights, data = map(Path, sys.argv[1:])
name = weights.stem
path = Path(__file__).parent.parent / "models" / f"{weights.stem}.onnx"
model = load_model(weights) if weights.suffix == ".onnx" else to_model(load_file(weights), Card(name), name)
training, validation = (
    load_examples([data / f"landslides/{part}.json"], ReadOptions(), Scale()) for part in ("train", "val")
)
model = amended(finish(model, training, validation, "cpu"), credits=CREDITS)

scores = geoslide.evaluate(data / "landslides/val.json", model=model, device="cpu")["by_source"]
scores["jiuzhaigou"] = geoslide.evaluate(data / "scenes/jiuzhaigou.tif", model=model, device="cpu")
ap50 = {source: round(figures["AP50"], 3) for source, figures in scores.items()}
model = amended(model, scores=ap50 | {"mean": round(sum(ap50.values()) / len(ap50), 3)})
model.save(path)
print(name, model.card.scores, model.card.calibration, model.card.threshold, "INT8" if model.card.ranges else "float")
