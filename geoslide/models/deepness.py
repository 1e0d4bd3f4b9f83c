"""A model as QGIS's Deepness plugin wants it."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper

from geoslide.geometry.boxes import SAME
from geoslide.models.builder import Builder
from geoslide.models.graphs import folded
from geoslide.models.model import Model
from geoslide.models.structure import Wiring

SIDE = 640
OVERLAP_PERCENT = 20


def for_deepness(model: Model) -> onnx.ModelProto:
    """Input [1, 3, SIDE, SIDE] in 0..1. Output [1, 4 + classes, N]: centre, size and calibrated confidences."""
    card = model.card
    add = Builder(folded(model))
    wiring = Wiring(add.graph.node)
    scaling = wiring.producer[wiring.image]
    scaling.CopyFrom(helper.make_node("Identity", ["images"], scaling.output, scaling.name))
    add.graph.input[0].CopyFrom(helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, SIDE, SIDE]))
    to_centre_and_size = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]], np.float32)
    logits = wiring.before("scores", "Sigmoid").input[0]
    slope, offset = np.array(card.calibration.get("single", (1, 0)), np.float32)
    confidences = add("Sigmoid", add("Add", add("Mul", logits, slope), offset))
    rows = add("Concat", add("MatMul", "boxes", to_centre_and_size), confidences, axis=2)
    add("Transpose", rows, perm=[0, 2, 1], output="output")
    shape = [1, 4 + len(card.classes), sum((SIDE // stride) ** 2 for stride in (8, 16, 32))]
    exported = add.finish([helper.make_tensor_value_info("output", TensorProto.FLOAT, shape)])
    metadata = {
        "model_type": "Detector",
        "class_names": dict(enumerate(card.classes)),
        "resolution": card.resolution * 100,
        "tile_size": SIDE,
        "tiles_overlap": OVERLAP_PERCENT,
        "det_conf": card.threshold,
        "det_iou_thresh": SAME,
        "det_type": "YOLO_v9",
    }
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in metadata.items()})
    return exported
