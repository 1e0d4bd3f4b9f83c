"""A network with its optimiser, teachers and weight average: one step of learning at a time."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from geoslide.models.model import Card
from geoslide.networks.heads import Network
from geoslide.networks.layers import Residual
from geoslide.training import losses
from geoslide.training.recipes import Recipe
from geoslide.training.sampler import Batch
from geoslide.training.teachers import load_teachers, unlabelled_scars

LOSSES = ("box", "score", "outline", "teacher")


class Learner:
    def __init__(
        self, net: Network, card: Card, recipe: Recipe, outlines: bool, device: torch.device, compiled: bool
    ) -> None:
        self.recipe = recipe
        self.outlines = outlines
        self.device = device
        self.net = net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(net).eval()
        blocks = [module for module in net.modules() if isinstance(module, Residual)]
        for depth, block in enumerate(blocks, 1):
            block.drop = recipe.drop * depth / len(blocks)
        self.features, self.fused = load_teachers(recipe.teacher, net.middle_channels, recipe.side, device)
        self.box_loss = losses.siou_loss if card.architecture == "lp-yolo" else losses.iou_loss
        self.parameters = [*net.parameters(), *(self.features.project.parameters() if self.features else ())]
        self.optimiser = optimiser(self.parameters, recipe)
        self.live = [tensor for tensor in net.state_dict().values() if tensor.is_floating_point()]
        self.averaged = [tensor for tensor in self.average.state_dict().values() if tensor.is_floating_point()]
        self.forward = torch.compile(self.losses) if compiled else self.losses
        self.half = (
            torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
        )
        self.replay: Callable[[Batch], Tensor] | None = None

    def begin(self, frozen: bool) -> None:
        """Starts a stage. What is frozen keeps its normalisation statistics too."""
        self.net.train().requires_grad_(True)
        fixed = self.net.pretrained()
        fixed += self.net.backbone() if frozen else []
        fixed += [] if self.outlines else self.net.outline_heads()
        for module in fixed:
            module.eval().requires_grad_(False)
        self.optimiser.zero_grad()
        self.replay = None

    def losses(self, batch: Batch) -> Tensor:
        images = retextured(batch.images.permute(0, 3, 1, 2).float() / 255, self.recipe.colour)
        outline = taught = images.new_zeros(())
        with torch.autocast(self.device.type, torch.bfloat16, self.half, cache_enabled=False):
            prediction = self.net(images)
            fused = self.fused(images) if self.fused else None
            if self.features:
                taught = self.recipe.distil * self.features(images, prediction.middle)
        if self.fused and fused:
            taught = taught + self.fused.loss(prediction, fused, self.outlines)
        if self.outlines:
            outline = losses.outline_loss(prediction.outline, batch)
            for stream in prediction.streams:  # so that each can stand alone
                outline = outline + losses.outline_loss(stream, batch) / len(prediction.streams)
        ignored = unlabelled_scars(fused[0], fused[1], batch) if fused else None
        return torch.cat(
            (losses.detection_losses(prediction, batch, self.box_loss, ignored), torch.stack((outline, taught)))
        )

    def gradients(self, batch: Batch) -> Tensor:
        self.optimiser.zero_grad()
        values = self.forward(batch)
        values.sum().backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, 10.0, foreach=True)
        return values.detach()

    def step(self, batch: Batch, rate: float, memory: float) -> Tensor:
        """`memory` is the share of the weight average that stays."""
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):  # ONNX Runtime leaves the GPU that it judged on as the current one
                self.replay = self.replay or captured(self.gradients, Batch(*(each.to(self.device) for each in batch)))
                values = self.replay(batch)
        else:
            used = max(1, int((batch.classes >= 0).sum(1).max()))
            values = self.gradients(batch._replace(boxes=batch.boxes[:, :used], classes=batch.classes[:, :used]))
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        self.optimiser.step()
        torch._foreach_lerp_(self.averaged, self.live, 1 - memory)
        return values

    def parts(self) -> dict[str, Any]:
        """What has a state to save."""
        return {"net": self.net, "average": self.average, "optimiser": self.optimiser} | (
            {"project": self.features.project} if self.features else {}
        )


def optimiser(parameters: list[torch.nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    groups: list[dict[str, Any]] = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": recipe.decay},
        {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0},
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=0.9)
    if recipe.optimiser == "adam":
        return torch.optim.Adam(groups, fused=True)
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


def retextured(images: Tensor, strength: float) -> Tensor:
    """Blur or sharpening, and noise. These cost less here than in the loader."""

    def amount(low: float, high: float) -> Tensor:
        return strength * torch.empty_like(images[:, :1, :1, :1]).uniform_(low, high)

    soft = functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
    noise = torch.randn_like(images[:1])
    return (images.lerp(soft, amount(-0.7, 1).clamp(max=1)) + noise * amount(-0.02, 0.025).clamp(min=0)).clamp(0, 1)


def captured(gradients: Callable[[Batch], Tensor], inputs: Batch) -> Callable[[Batch], Tensor]:
    """The step as one CUDA graph: launching its thousands of small kernels takes longer than running them."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            gradients(inputs)
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # the loader pins memory meanwhile
        values = gradients(inputs)

    def replay(batch: Batch) -> Tensor:
        for fixed, new in zip(inputs, batch):
            fixed.copy_(new, non_blocking=True)
        graph.replay()
        return values.clone()

    return replay
