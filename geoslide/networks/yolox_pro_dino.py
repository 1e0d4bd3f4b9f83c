"""YOLOX-Pro-s with a branch beside its backbone that reads DINOv2's features, which carry over to new ground."""

import torch
from torch import Tensor, nn

from geoslide.networks import dino
from geoslide.networks.heads import OutlineHead, Prediction
from geoslide.networks.layers import Conv, cat, up
from geoslide.networks.yolox_pro import YoloxPro

MUTED_SHARE = 0.25  # of training images get little from the backbone, so that the neck learns to use both streams
MUTED_WEIGHT = 0.2


class SideBranch(nn.Module):
    """Gives features at strides 8 and 16, and an outline of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.Dropout2d(0.1), Conv(dino.CHANNELS, 192))
        self.c2 = nn.Sequential(Conv(3, 16, 3, 2), Conv(16, 32, 3, 2))
        self.c3 = Conv(32, 48, 3, 2)
        self.p5 = nn.Sequential(Conv(192, 96, 3, 2), Conv(96, 96, 3), Conv(96, 96, 3))
        self.p4 = nn.Sequential(Conv(288, 96), Conv(96, 96, 3))
        self.p3 = nn.Sequential(Conv(144, 64), Conv(64, 64, 3))
        self.outline = OutlineHead(32, 64, 32)

    def forward(self, image: Tensor, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mixed = self.mix(features)
        c2 = self.c2(image)
        p4 = self.p4(cat(mixed, up(self.p5(mixed))))
        p3 = self.p3(cat(up(p4), self.c3(c2)))
        return p3, p4, self.outline(c2, p3)


class YoloxProDino(YoloxPro):
    def __init__(self, classes: int, attention: str, attention_at: str, layers: list[list[int]]) -> None:
        super().__init__("s", classes, attention, attention_at, slim=bool(layers))
        self.dino = dino.Dino(layers)
        self.side = SideBranch()
        self.to3 = nn.Conv2d(64, 128, 1)
        self.to4 = nn.Conv2d(96, 256, 1)

    def pretrained(self) -> list[nn.Module]:
        return [self.dino]

    def outline_heads(self) -> list[nn.Module]:
        return [self.outline, self.side.outline]

    def forward(self, image: Tensor) -> Prediction:
        side3, side4, side_outline = self.side(image, self.dino(image))
        c2, c3, c4 = self.early_stages(image)
        if self.training:
            muted = torch.rand_like(c3[:, :1, :1, :1]) < MUTED_SHARE
            weight = torch.where(muted, MUTED_WEIGHT, 1).to(c3.dtype)
            c3 = c3 * weight
            c4 = c4 * weight
        prediction = self.predict(c2, c3 + self.to3(side3), c4 + self.to4(side4))
        streams = (prediction.outline, side_outline)
        return prediction._replace(outline=(prediction.outline + side_outline) / 2, streams=streams)
