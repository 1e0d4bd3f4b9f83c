"""LP-YOLO: the PartitionNet backbone (the paper's Table 1), the new PAN and CSPCrossStage."""

from torch import Tensor, nn
from torch.nn import functional

from geoslide.networks.attention import Cbam, SqueezeExcite
from geoslide.networks.heads import SCORE_PRIOR, Decode, Network, OutlineHead, Prediction, predictor
from geoslide.networks.layers import Conv, Csp, Residual, Spp, cat, up


class Partition(nn.Module):
    """A quarter of the output from a 1x1 convolution, a quarter from pooling that, half from a depthwise pass."""

    def __init__(self, c_in: int, c_out: int, act: bool = True) -> None:
        super().__init__()
        self.point = Conv(c_in, c_out // 4, act=act)
        self.depth = Conv(c_out // 2, c_out // 2, 3, groups=c_out // 2, act=act)

    def forward(self, x: Tensor) -> Tensor:
        x = self.point(x)
        x = cat(x, functional.max_pool2d(x, 3, 1, 1))
        return cat(x, self.depth(x))


class PartitionBlock(nn.Module):
    def __init__(self, c_in: int, expanded: int, c_out: int, excite: bool = False, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Partition(c_in, expanded),
            Conv(expanded, expanded, 3, 2, groups=expanded, act=False) if stride == 2 else nn.Identity(),
            SqueezeExcite(expanded) if excite else nn.Identity(),
            Partition(expanded, c_out, act=False),
        )
        self.shortcut: nn.Module = nn.Identity()
        if (c_in, stride) != (c_out, 1):
            self.shortcut = nn.Sequential(
                Conv(c_in, c_in, 3, stride, groups=c_in, act=False), Conv(c_in, c_out, act=False)
            )

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + self.shortcut(x)


class VerticalHorizontal(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.vertical = Conv(channels, channels, (3, 1))
        self.horizontal = Conv(channels, channels, (1, 3))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.vertical(x) + self.horizontal(x)


def cross_block(channels: int) -> nn.Module:
    return Residual(Conv(channels, channels, (1, 3)), Conv(channels, channels, (3, 1)))


class LpYolo(Network):
    """The neck's widths are chosen to meet the paper's size, 4.3 M parameters and 7.4 GFLOPs."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        p = PartitionBlock
        vh = VerticalHorizontal
        self.stage2 = nn.Sequential(Conv(3, 8, 3, 2), p(8, 16, 8), p(8, 48, 16, stride=2), p(16, 72, 16), vh(16))
        self.stage3 = nn.Sequential(p(16, 72, 24, True, 2), p(24, 120, 24, True), vh(24))
        self.stage4 = nn.Sequential(
            p(24, 240, 40, stride=2), p(40, 184, 40), p(40, 480, 56, True), p(56, 480, 56, True), vh(56)
        )
        blocks = [p(80, 960, 80, excite) for excite in (False, True, False, True)]
        self.stage5 = nn.Sequential(p(56, 672, 80, stride=2), *blocks, Cbam(80), Spp(80, 512, 80))
        self.lateral5 = Conv(512, 256)
        self.top4 = Csp(2 * 256 + 56, 256, 2, cross_block)
        self.lateral4 = Conv(256, 128)
        self.down2 = Conv(16, 64, 3, 2)
        self.top3 = Csp(128 + 24 + 64, 128, 3, cross_block)
        self.down3 = Conv(128, 128, 3, 2)
        self.bottom4 = Csp(256, 256, 2, cross_block)
        self.down4 = Conv(256, 256, 3, 2)
        self.bottom5 = Csp(512, 512, 1, cross_block)
        self.heads = nn.ModuleList(predictor(c, 4 + classes, SCORE_PRIOR, first=4) for c in (128, 256, 512))
        self.outline = OutlineHead(16, 128, 24)
        self.decode = Decode()
        self.middle_channels = 256

    def backbone(self) -> list[nn.Module]:
        return [self.stage2, self.stage3, self.stage4, self.stage5]

    def forward(self, image: Tensor) -> Prediction:
        c2 = self.stage2(image)
        c3 = self.stage3(c2)
        c4 = self.stage4(c3)
        l5 = self.lateral5(self.stage5(c4))
        t4 = self.top4(cat(up(l5), c4, up(l5)))
        l4 = self.lateral4(t4)
        p3 = self.top3(cat(up(l4), c3, self.down2(c2)))
        p4 = self.bottom4(cat(self.down3(p3), l4))
        p5 = self.bottom5(cat(self.down4(p4), l5))
        boxes, logits = self.decode([head(p) for head, p in zip(self.heads, (p3, p4, p5))])
        return Prediction(boxes, logits, self.outline(c2, p3), t4)
