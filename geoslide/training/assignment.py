"""SimOTA: which predictions answer for which true box. Shapes are fixed and nothing syncs, for CUDA graphs' sake."""

import math

import torch
from torch import Tensor
from torch.nn import functional

CANDIDATES = 10
CENTRE_RADIUS = 2.5


def iou(a: Tensor, b: Tensor) -> Tensor:
    width = (torch.minimum(a[..., 2], b[..., 2]) - torch.maximum(a[..., 0], b[..., 0])).clamp(min=0)
    height = (torch.minimum(a[..., 3], b[..., 3]) - torch.maximum(a[..., 1], b[..., 1])).clamp(min=0)
    areas = (a[..., 2] - a[..., 0]) * (a[..., 3] - a[..., 1]) + (b[..., 2] - b[..., 0]) * (b[..., 3] - b[..., 1])
    return width * height / (areas - width * height + 1e-6)


def around(points: Tensor, centres: Tensor, half: Tensor) -> Tensor:
    offset = (points - centres).abs() < half
    return offset[..., 0] & offset[..., 1]


@torch.no_grad()
def simota(
    boxes: Tensor, logits: Tensor, truth: Tensor, classes: Tensor, points: Tensor, strides: Tensor
) -> tuple[Tensor, Tensor]:
    """[B, N] each: whether a prediction is a positive, and the number of its true box.

    A true box takes its k cheapest predictions, k being the sum of its ten best IoUs. A prediction that several take
    goes to the one for which it is cheapest.
    """
    true = truth[:, :, None]
    centres = (true[..., :2] + true[..., 2:]) / 2
    inside = around(points, centres, true[..., 2:] - centres)
    central = around(points, centres, CENTRE_RADIUS * strides)
    allowed = (inside | central) & (classes >= 0)[..., None]
    overlap = iou(true, boxes[:, None]) * allowed
    log_score = (
        functional.logsigmoid(logits).transpose(1, 2).gather(1, classes.clamp(min=0)[..., None].expand_as(overlap))
    )
    cost = -0.5 * log_score - 3 * (overlap + 1e-8).log() + 100.0 * ~(inside & central) + 1e6 * ~allowed
    count = overlap.topk(CANDIDATES).values.sum(-1, keepdim=True).long().clamp(min=1)
    dearest = cost.topk(CANDIDATES, largest=False).values.gather(-1, count - 1)
    best, owner = torch.where((cost <= dearest) & allowed, cost, math.inf).min(1)
    return best < math.inf, owner
