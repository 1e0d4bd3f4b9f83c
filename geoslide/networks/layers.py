"""Layers that both network families use. Attribute names are the keys of the weights in model files."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


def cat(*maps: Tensor) -> Tensor:
    return torch.cat(maps, 1)


def up(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="nearest")


def batch_norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=1e-3, momentum=0.03)


class Conv(nn.Sequential):
    """Convolution, batch normalisation and SiLU."""

    def __init__(
        self,
        c_in: int,
        c_out: int,
        kernel: int | tuple[int, int] = 1,
        stride: int = 1,
        groups: int = 1,
        act: bool = True,
    ) -> None:
        rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
        super().__init__(
            nn.Conv2d(c_in, c_out, (rows, columns), stride, (rows // 2, columns // 2), groups=groups, bias=False),
            batch_norm(c_out),
            nn.SiLU() if act else nn.Identity(),
        )


def conv3(c_in: int, c_out: int, stride: int = 1, depthwise: bool = False) -> nn.Module:
    if depthwise:
        return nn.Sequential(Conv(c_in, c_in, 3, stride, groups=c_in), Conv(c_in, c_out))
    return Conv(c_in, c_out, 3, stride)


class Residual(nn.Sequential):
    """Adds its layers' output to the input. In training, a share `drop` of images skips them (stochastic depth)."""

    drop = 0.0

    def forward(self, x: Tensor) -> Tensor:
        change = super().forward(x)
        if self.training and self.drop:
            change = change * functional.dropout(torch.ones_like(change[:, :1, :1, :1]), self.drop)
        return x + change


class Csp(nn.Module):
    """Half the channels go through `count` blocks, half go around them."""

    def __init__(self, c_in: int, c_out: int, count: int, block: Callable[[int], nn.Module]) -> None:
        super().__init__()
        half = c_out // 2
        self.main = nn.Sequential(Conv(c_in, half), *(block(half) for _ in range(count)))
        self.bypass = Conv(c_in, half)
        self.join = Conv(2 * half, c_out)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(cat(self.main(x), self.bypass(x)))


class Spp(nn.Module):
    """Three chained 5x5 pools, which equal SPP's 5, 9 and 13."""

    def __init__(self, c_in: int, c_out: int, hidden: int) -> None:
        super().__init__()
        self.squeeze = Conv(c_in, hidden)
        self.join = Conv(4 * hidden, c_out)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.squeeze(x)]
        for _ in range(3):
            maps.append(functional.max_pool2d(maps[-1], 5, 1, 2))
        return self.join(cat(*maps))
