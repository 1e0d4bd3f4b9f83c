"""Distillation: from a DINOv2's features, which stand in for ImageNet weights, and from fused geoslide models."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoslide.common.errors import GeoslideError, cause
from geoslide.models.model import SHIPPED, load_model
from geoslide.networks.convert import to_network
from geoslide.networks.dino import normalised
from geoslide.networks.heads import Prediction, anchor_points
from geoslide.training.assignment import around, iou
from geoslide.training.losses import entropy, iou_loss
from geoslide.training.sampler import Batch

SCAR = 0.4  # a score of the fused models at which unlabelled ground is no longer called a negative


def load_dino(name: str, advice: str) -> Any:
    """From a folder, or else from huggingface.co."""
    from transformers import AutoModel
    from transformers.utils import logging

    had_bar = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        dino = AutoModel.from_pretrained(name).eval().requires_grad_(False)
        if not hasattr(dino.embeddings, "interpolate_pos_encoding"):
            raise ValueError("it is another kind of model")
    except (OSError, ValueError, AttributeError) as error:
        raise GeoslideError(f"Cannot load {name} ({cause(error)}). {advice}") from None
    finally:
        if had_bar:
            logging.enable_progress_bar()
    return dino


class FeatureTeacher(nn.Module):
    """The neck learns to match the teacher's centred patch features, through `project`, on half of each batch."""

    def __init__(self, name: str, channels: int, side: int) -> None:
        super().__init__()
        self.dino = load_dino(name, "Give --teacher a folder that holds a DINOv2, or none.")
        cells = side // 16
        width = self.dino.config.hidden_size
        self.side = cells * self.dino.config.patch_size
        tokens = torch.empty(1, cells**2 + 1, width)
        positions = self.dino.embeddings.interpolate_pos_encoding(tokens, self.side, self.side)
        self.positions = nn.Buffer(positions.detach(), persistent=False)
        self.dino.embeddings.interpolate_pos_encoding = lambda *_: self.positions  # resized once, not at each step
        self.project = nn.Conv2d(channels, width, 1)

    def forward(self, images: Tensor, middle: Tensor) -> Tensor:
        count = max(1, len(images) // 2)
        with torch.no_grad():
            small = functional.interpolate(images[:count], size=self.side, mode="bilinear")
            target = self.dino(normalised(small)).last_hidden_state[:, -middle[0, 0].numel() :].float()
        student = self.project(middle[:count]).float().flatten(2).transpose(1, 2)
        return (1 - functional.cosine_similarity(student, target - target.mean((0, 1)), -1)).mean()


class FusedTeacher(nn.Module):
    """The networks share one grid of predictions, so they fuse place by place."""

    def __init__(self, names: list[str]) -> None:
        super().__init__()
        models = [load_model(name) for name in names]
        self.nets = nn.ModuleList(map(to_network, models))
        self.outlines = all(model.card.outlines for model in models)
        self.requires_grad_(False)

    @torch.no_grad()
    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes, scores (of any class) and the outline's probabilities."""
        predictions = [net(images) for net in self.nets]
        scores = torch.stack([each.logits.amax(2).sigmoid() for each in predictions]) + 1e-6
        weighted = torch.stack([each.boxes for each in predictions]) * scores[..., None]
        boxes = weighted.sum(0) / scores.sum(0)[..., None]
        outlines = torch.stack([each.outline.float().sigmoid() for each in predictions])
        return boxes, scores.mean(0), outlines.mean(0)

    def loss(self, prediction: Prediction, taught: tuple[Tensor, Tensor, Tensor], outlines: bool) -> Tensor:
        boxes, scores, outline = taught
        logit = prediction.logits.amax(2)
        weight = scores * (scores > 0.1)
        gap = (logit.detach().sigmoid() - scores).square()
        score_losses = 2 * entropy(logit, scores, reduction="none") * gap
        box_losses = weight * iou_loss(prediction.boxes, boxes)
        loss = (score_losses + box_losses).sum() / weight.sum().clamp(min=1)
        return loss + entropy(prediction.outline.float(), outline) if outlines and self.outlines else loss


def unlabelled_scars(boxes: Tensor, scores: Tensor, batch: Batch) -> Tensor:
    """[B, N]: where the teachers see a landslide that is far from every label."""
    true = batch.boxes[:, :, None]
    points, _ = anchor_points(batch.images.shape[1], batch.images.shape[2], boxes.device)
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
    features = FeatureTeacher(others[0], channels, side).to(device) if others else None
    fused = FusedTeacher(detectors).to(device) if detectors else None
    return features, fused
