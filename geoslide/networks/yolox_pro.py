"""YOLOX-Pro: CSPDarknet with attention, a PAN neck and decoupled heads."""

from torch import Tensor, nn
from torch.nn import functional

from geoslide.networks.attention import ATTENTION
from geoslide.networks.heads import Decode, DecoupledHead, Network, OutlineHead, Prediction
from geoslide.networks.layers import Conv, Csp, Residual, Spp, cat, conv3, up

SIZES = {"nano": (1, 16), "tiny": (1, 24), "s": (1, 32), "m": (2, 48), "l": (3, 64)}  # depth, base width
SLIM_HEAD = 48  # channels


class Focus(Conv):
    """A 3x3 convolution over 2x2 pixels stacked as channels, run as the equal 6x6 one, which moves no pixels."""

    def __init__(self, channels: int) -> None:
        super().__init__(12, channels, 3)

    def forward(self, image: Tensor) -> Tensor:
        weight = self.get_parameter("0.weight").reshape(-1, 3, 2, 2, 3, 3).permute(0, 1, 4, 2, 5, 3)
        return self[2](self[1](functional.conv2d(image, weight.reshape(-1, 3, 6, 6), stride=2, padding=2)))


class YoloxPro(Network):
    def __init__(self, size: str, classes: int, attention: str, attention_at: str, slim: bool = False) -> None:
        """A `slim` one has fewer channels inside its blocks and heads."""
        super().__init__()
        n, c = SIZES[size]
        thin = size == "nano"

        def plain(width: int) -> nn.Sequential:
            inner = width // 2 if slim else width
            return nn.Sequential(Conv(width, inner), conv3(inner, width, 1, thin))

        def residual(width: int) -> nn.Module:
            return Residual(*plain(width))

        def attend(place: str, width: int) -> nn.Module:
            return ATTENTION[attention if place == attention_at else "none"](width)

        def stage(place: str, width: int, *layers: nn.Module) -> nn.Module:
            return nn.Sequential(conv3(width // 2, width, 2, thin), *layers, attend(place, width))

        self.focus = nn.Sequential(nn.Identity(), Focus(c))  # the index is part of the weights' names
        self.dark2 = stage("dark2", 2 * c, Csp(2 * c, 2 * c, n, residual))
        self.dark3 = stage("dark3-5", 4 * c, Csp(4 * c, 4 * c, 3 * n, residual))
        self.dark4 = stage("dark3-5", 8 * c, Csp(8 * c, 8 * c, 3 * n, residual))
        self.dark5 = stage("dark3-5", 16 * c, Spp(16 * c, 16 * c, 8 * c), Csp(16 * c, 16 * c, n, plain))
        self.lateral5 = Conv(16 * c, 8 * c)
        self.top4 = Csp(16 * c, 8 * c, n, plain)
        self.lateral4 = Conv(8 * c, 4 * c)
        self.top3 = Csp(8 * c, 4 * c, n, plain)
        self.down3 = conv3(4 * c, 4 * c, 2, thin)
        self.bottom4 = Csp(8 * c, 8 * c, n, plain)
        self.down4 = conv3(8 * c, 8 * c, 2, thin)
        self.bottom5 = Csp(16 * c, 16 * c, n, plain)
        self.neck = nn.ModuleList(attend("neck", k * c) for k in (4, 8, 16))
        head = SLIM_HEAD if slim else 4 * c
        self.heads = nn.ModuleList(DecoupledHead(k * c, 4 * c, head, classes, thin) for k in (4, 8, 16))
        self.outline = OutlineHead(2 * c, 4 * c, c)
        self.decode = Decode()
        self.middle_channels = 8 * c

    def backbone(self) -> list[nn.Module]:
        return [self.focus, self.dark2, self.dark3, self.dark4, self.dark5]

    def forward(self, image: Tensor) -> Prediction:
        return self.predict(*self.early_stages(image))

    def early_stages(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The backbone's features at strides 4, 8 and 16."""
        c2 = self.dark2(self.focus(image))
        c3 = self.dark3(c2)
        return c2, c3, self.dark4(c3)

    def predict(self, c2: Tensor, c3: Tensor, c4: Tensor) -> Prediction:
        l5 = self.lateral5(self.dark5(c4))
        t4 = self.top4(cat(up(l5), c4))
        l4 = self.lateral4(t4)
        p3 = self.neck[0](self.top3(cat(up(l4), c3)))
        p4 = self.neck[1](self.bottom4(cat(self.down3(p3), l4)))
        p5 = self.neck[2](self.bottom5(cat(self.down4(p4), l5)))
        boxes, logits = self.decode([head(p) for head, p in zip(self.heads, (p3, p4, p5))])
        return Prediction(boxes, logits, self.outline(c2, p3), t4)
