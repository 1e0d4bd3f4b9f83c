"""Distillation: from a DINOv2's features, which stand in for ImageNet weights, and from fused geoslide models."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoslide.errors import GeoslideError, cause
from geoslide.inference.model import SHIPPED, load_model
from geoslide.networks.convert import to_network
from geoslide.networks.heads import Prediction, anchor_points
from geoslide.training.assignment import around, iou
from geoslide.training.losses import entropy, iou_loss
from geoslide.training.sampler import Batch

SCAR = 0.4  # a score of the fused models at which unlabelled ground is no longer called a negative


class FeatureTeacher(nn.Module):
    """The neck learns to match the teacher's centred patch features, through `project`, on half of each batch."""

    def __init__(self, name: str, channels: int, side: int) -> None:
        from transformers import AutoModel
        from transformers.utils import logging

        super().__init__()
        logging.disable_progress_bar()
        try:
            self.dino = AutoModel.from_pretrained(name).eval().requires_grad_(False)
            cells, width = side // 16, self.dino.config.hidden_size
            self.side = cells * self.dino.config.patch_size
            positions = self.dino.embeddings.interpolate_pos_encoding(
                torch.empty(1, cells**2 + 1, width), self.side, self.side
            )
        except (OSError, ValueError, AttributeError) as error:
            raise GeoslideError(
                f"Cannot load the teacher {name} ({cause(error)}). "
                "Give --teacher a folder that holds a DINOv2, or none."
            ) from None
        self.positions = nn.Buffer(positions.detach(), persistent=False)
        self.dino.embeddings.interpolate_pos_encoding = lambda *_: self.positions  # resized once, not at each step
        self.project = nn.Conv2d(channels, width, 1)

    def forward(self, images: Tensor, middle: Tensor) -> Tensor:
        count = max(1, len(images) // 2)
        with torch.no_grad():
            small = functional.interpolate(images[:count], size=self.side, mode="bilinear")
            target = self.dino((small - 0.45) / 0.226).last_hidden_state[:, -middle[0, 0].numel() :].float()
        student = self.project(middle[:count]).float().flatten(2).transpose(1, 2)
        return (1 - functional.cosine_similarity(student, target - target.mean((0, 1)), -1)).mean()


class FusedTeacher(nn.Module):
    """The networks share one grid of predictions, so they fuse place by place."""

    def __init__(self, names: list[str]) -> None:
        super().__init__()
        models = [load_model(name) for name in names]
        self.nets, self.outlines = nn.ModuleList(map(to_network, models)), all(model.card.outlines for model in models)
        self.requires_grad_(False)

    @torch.no_grad()
    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes, scores (of any class) and the outline's probabilities."""
        predictions = [net(images) for net in self.nets]
        scores = torch.stack([each.logits.amax(2).sigmoid() for each in predictions]) + 1e-6
        boxes = (torch.stack([each.boxes for each in predictions]) * scores[..., None]).sum(0) / scores.sum(0)[
            ..., None
        ]
        return boxes, scores.mean(0), torch.stack([each.outline.float().sigmoid() for each in predictions]).mean(0)

    def loss(self, prediction: Prediction, taught: tuple[Tensor, Tensor, Tensor], outlines: bool) -> Tensor:
        (boxes, scores, outline), logit = taught, prediction.logits.amax(2)
        weight, gap = scores * (scores > 0.1), (logit.detach().sigmoid() - scores).square()
        loss = (
            2 * entropy(logit, scores, reduction="none") * gap + weight * iou_loss(prediction.boxes, boxes)
        ).sum() / weight.sum().clamp(min=1)
        return loss + entropy(prediction.outline.float(), outline) if outlines and self.outlines else loss


def unlabelled_scars(boxes: Tensor, scores: Tensor, batch: Batch) -> Tensor:
    """[B, N]: where the teachers see a landslide that is far from every label."""
    true, (points, _) = (
        batch.boxes[:, :, None],
        anchor_points(batch.images.shape[1], batch.images.shape[2], boxes.device),
    )
    centres = (true[..., :2] + true[..., 2:]) / 2
    labelled = around(points, centres, true[..., 2:] - centres) | (iou(true, boxes[:, None]) > 0.1)
    return (scores > SCAR) & ~labelled.any(1)


def load_teachers(
    names: str | None, channels: int, side: int, device: torch.device
) -> tuple[FeatureTeacher | None, FusedTeacher | None]:
    listed = [name.strip() for name in names.split(",")] if names and names != "none" else []
    detectors = [name for name in listed if name in (*SHIPPED, "default") or name.endswith(".onnx")]
    others = [name for name in listed if name not in detectors]
    if len(others) > 1:
        raise GeoslideError(f"{' and '.join(others)} are not geoslide models. Give --teacher one DINOv2 at most.")
    return FeatureTeacher(others[0], channels, side).to(device) if others else None, FusedTeacher(detectors).to(
        device
    ) if detectors else None
