"""The papers' losses, and the outline head's."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from geoslide.models.model import OUTLINE_STRIDE
from geoslide.networks.heads import Prediction, anchor_points
from geoslide.training.assignment import iou, simota
from geoslide.training.sampler import Batch

BoxLoss = Callable[[Tensor, Tensor], Tensor]
entropy = functional.binary_cross_entropy_with_logits


def iou_loss(box: Tensor, truth: Tensor) -> Tensor:
    return 1 - iou(box, truth) ** 2


def siou_loss(box: Tensor, truth: Tensor, theta: int = 4) -> Tensor:
    """LP-YOLO, equations 3 and 4. The angle cost, 1 - 2 sin²(a - π/4), is sin 2a."""
    offset = (truth[..., :2] + truth[..., 2:] - box[..., :2] - box[..., 2:]) / 2
    hull = torch.maximum(box[..., 2:], truth[..., 2:]) - torch.minimum(box[..., :2], truth[..., :2]) + 1e-6
    angle = 2 * (offset[..., 0] * offset[..., 1]).abs() / (offset.square().sum(-1) + 1e-3)
    distance = (1 - torch.exp(-(2 - angle[..., None]) * (offset / hull) ** 2)).sum(-1)
    size = box[..., 2:] - box[..., :2]
    true_size = truth[..., 2:] - truth[..., :2]
    shape = ((1 - torch.exp(-(size - true_size).abs() / (torch.maximum(size, true_size) + 1e-6))) ** theta).sum(-1)
    return 1 - iou(box, truth) + (distance + shape) / 2


def varifocal_loss(logit: Tensor, quality: Tensor, alpha: float = 0.75, gamma: float = 2.0) -> Tensor:
    """YOLOX-Pro, equation 3. `quality` is a positive's IoU with its true box, and 0 for a negative."""
    weight = torch.where(quality > 0, quality, alpha * logit.detach().sigmoid() ** gamma)
    return entropy(logit, quality, reduction="none") * weight


def outline_loss(outline: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy plus Dice."""
    logit = outline[:, 0].float()
    known = batch.weight > 0
    predicted = logit.sigmoid() * known
    true = batch.outline * known
    dice = (2 * (predicted * true).sum() + 1) / (predicted.sum() + true.sum() + 1)
    return 2 * (entropy(logit, batch.outline, reduction="none") * batch.weight).mean() + 1 - dice


def detection_losses(prediction: Prediction, batch: Batch, box_loss: BoxLoss, ignored: Tensor | None = None) -> Tensor:
    """The box's and the score's. Negatives that are `ignored` [B, N], or lie on ignored ground, cost nothing."""
    boxes = prediction.boxes
    logits = prediction.logits
    points, strides = anchor_points(batch.images.shape[1], batch.images.shape[2], boxes.device)
    positive, owner = simota(boxes, logits, batch.boxes, batch.classes, points, strides)
    target = batch.boxes.gather(1, owner[..., None].expand(-1, -1, 4))
    own_class = batch.classes.gather(1, owner)[..., None] == torch.arange(logits.shape[2], device=boxes.device)
    quality = (iou(boxes.detach(), target).clamp(min=0.05) * positive)[..., None] * own_class
    scores = varifocal_loss(logits, quality).sum(-1)
    columns, rows = (points // OUTLINE_STRIDE).long().T
    excused = batch.ignored[:, rows, columns] if ignored is None else batch.ignored[:, rows, columns] | ignored
    scores = scores * (positive | ~excused)
    return torch.stack((4 * (box_loss(boxes, target) * positive).sum(), 2 * scores.sum())) / positive.sum().clamp(min=1)
