"""From a card to a network, and between a network and its model file."""

import io
import warnings

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from geoslide.models.model import Card, Model
from geoslide.networks.heads import Network
from geoslide.networks.lp_yolo import LpYolo
from geoslide.networks.yolox_pro import YoloxPro
from geoslide.networks.yolox_pro_dino import YoloxProDino

PREFIX = "net."


def build(card: Card) -> Network:
    if card.architecture == "lp-yolo":
        return LpYolo(len(card.classes))
    if card.architecture == "yolox-pro-dino":
        return YoloxProDino(len(card.classes), card.attention, card.attention_at, card.layers)
    size = card.architecture.removeprefix("yolox-pro-")
    return YoloxPro(size, len(card.classes), card.attention, card.attention_at)


class OnTiles(nn.Module):
    """The model file's contract: uint8 tiles in; boxes, scores and outline logits out."""

    def __init__(self, net: Network) -> None:
        super().__init__()
        self.net = net

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        prediction = self.net(tiles.permute(0, 3, 1, 2).float() / 255)
        return prediction.boxes, prediction.logits.sigmoid(), prediction.outline


def to_model(weights: dict[str, Tensor], card: Card, name: str) -> Model:
    """Weights are stored once, in fp16, under their torch names. Running statistics overflow fp16, so keep fp32."""
    net = build(card)
    file = io.BytesIO()
    net.load_state_dict(weights)
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter is ten times faster here, which matters as training exports each snapshot.
        torch.onnx.export(
            OnTiles(net).eval(),
            (torch.zeros(1, 64, 96, 3, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            do_constant_folding=False,  # would fold batch normalisation
            keep_initializers_as_inputs=True,  # or equal weights would be stored as one
            input_names=["tiles"],
            output_names=["boxes", "scores", "outline"],
            dynamic_axes={"tiles": {0: "batch", 1: "height", 2: "width"}},
        )
    proto = onnx.load_from_string(file.getvalue())
    del proto.graph.input[1:]
    for weight in proto.graph.initializer:
        values = numpy_helper.to_array(weight)
        key = weight.name.removeprefix(PREFIX)
        proto.graph.node.insert(0, helper.make_node("Cast", [key], [weight.name], to=TensorProto.FLOAT))
        weight.CopyFrom(numpy_helper.from_array(values if "running_" in key else values.astype("float16"), key))
    return Model(name, card, proto.SerializeToString())


def weights_of(model: Model) -> dict[str, Tensor]:
    return {weight.name: torch.tensor(numpy_helper.to_array(weight)) for weight in model.proto.graph.initializer}


def to_network(model: Model) -> Network:
    net = build(model.card)
    net.load_state_dict(weights_of(model))
    return net.eval()
