"""What a network predicts, and how its feature maps become boxes, scores and outlines."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from geoslide.networks.layers import Conv, cat, conv3, up

STRIDES = (8, 16, 32)
SCORE_PRIOR = -4.6  # a logit of 1%, so that training does not start in a flood of false alarms


class Prediction(NamedTuple):
    boxes: Tensor  # [B, N, 4]: x0, y0, x1, y1 in pixels
    logits: Tensor  # [B, N, classes]: IoU-aware scores before the sigmoid
    outline: Tensor  # [B, 1, H/4, W/4]: landslide or not, before the sigmoid
    middle: Tensor  # the neck's stride-16 features, for distillation
    streams: tuple[Tensor, ...] = ()  # the outlines that `outline` is the mean of, if several


class Network(nn.Module):
    """Takes RGB in 0..1, with sides a multiple of 32, and returns a `Prediction`."""

    middle_channels: int
    outline: "OutlineHead"

    def backbone(self) -> list[nn.Module]:
        raise NotImplementedError

    def pretrained(self) -> list[nn.Module]:
        """The parts that come trained, and that training leaves alone."""
        return []

    def outline_heads(self) -> list[nn.Module]:
        return [self.outline]


class DecoupledHead(nn.Module):
    """YOLOX's separate branches for the box and the score."""

    def __init__(self, c_in: int, width: int, inner: int, classes: int, depthwise: bool) -> None:
        super().__init__()

        def branch(last: nn.Conv2d) -> nn.Module:
            return nn.Sequential(conv3(width, inner, 1, depthwise), conv3(inner, inner, 1, depthwise), last)

        self.stem = Conv(c_in, width)
        self.box = branch(nn.Conv2d(inner, 4, 1))
        self.score = branch(predictor(inner, classes, SCORE_PRIOR))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        return cat(self.box(x), self.score(x))


class OutlineHead(nn.Module):
    def __init__(self, c2: int, p3: int, width: int) -> None:
        super().__init__()
        self.coarse = Conv(p3, width)
        self.fine = Conv(c2, width)
        self.predict = nn.Sequential(Conv(width, width, 3), predictor(width, 1, -3.0))

    def forward(self, c2: Tensor, p3: Tensor) -> Tensor:
        return self.predict(up(self.coarse(p3)) + self.fine(c2))


def predictor(c_in: int, c_out: int, prior: float, first: int = 0) -> nn.Conv2d:
    """A last convolution, whose outputs from `first` on start at `prior`."""
    conv = nn.Conv2d(c_in, c_out, 1)
    nn.init.constant_(conv.get_parameter("bias")[first:], prior)
    return conv


def anchor_points(height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Cell centres [N, 2] and strides [N, 1] of the three levels."""
    points = []
    strides = []
    for stride in STRIDES:
        rows = torch.arange(height // stride, device=device)
        columns = torch.arange(width // stride, device=device)
        y, x = torch.meshgrid(rows, columns, indexing="ij")
        points.append((torch.stack((x, y), -1).reshape(-1, 2) + 0.5) * stride)
        strides.append(torch.full_like(points[-1][:, :1], stride))
    return torch.cat(points), torch.cat(strides)


class Decode(nn.Module):
    """Each level's [B, 4 + classes, h, w] (centre offset, log size, scores) as boxes and logits, in float32."""

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        raw = torch.cat([level.flatten(2) for level in levels], 2).transpose(1, 2).float()
        points, strides = anchor_points(levels[0].shape[2] * STRIDES[0], levels[0].shape[3] * STRIDES[0], raw.device)
        centre = points + raw[..., :2] * strides
        half = raw[..., 2:4].clamp(max=6).exp() * strides * 2
        return torch.cat((centre - half, centre + half), -1), raw[..., 4:]
