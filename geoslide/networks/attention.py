"""The three attention blocks that the papers compare."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from geoslide.networks.layers import batch_norm, cat


class CoordinateAttention(nn.Module):
    """Weighs each row and each column by its mean (YOLOX-Pro, equations 5 to 10)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(8, channels // 32)
        self.encode = nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), batch_norm(hidden))
        self.rows = nn.Conv2d(hidden, channels, 1)
        self.columns = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        height = x.shape[2]
        code = self.encode(torch.cat((x.mean(3, keepdim=True), x.mean(2, keepdim=True).transpose(2, 3)), 2))
        return (
            x * self.rows(code[:, :, :height]).sigmoid() * self.columns(code[:, :, height:]).sigmoid().transpose(2, 3)
        )


def bottleneck(channels: int, hidden: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))


class SqueezeExcite(nn.Module):
    """Weighs each channel by the channels' means."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = bottleneck(channels, channels // 4)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x.mean((2, 3), keepdim=True)).sigmoid()


class Cbam(nn.Module):
    """Weighs channels, then places, each by mean and maximum."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel = bottleneck(channels, 8)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        x = x * (self.channel(x.mean((2, 3), keepdim=True)) + self.channel(x.amax((2, 3), keepdim=True))).sigmoid()
        return x * self.spatial(cat(x.mean(1, keepdim=True), x.amax(1, keepdim=True))).sigmoid()


ATTENTION: dict[str, Callable[[int], nn.Module]] = {
    "ca": CoordinateAttention,
    "se": SqueezeExcite,
    "cbam": Cbam,
    "none": nn.Identity,
}
