"""Against values worked out from the papers' formulas."""

from math import asin, exp, hypot, log, pi, sin

import pytest
import torch
from torch import tensor

from geoslide.training import losses
from geoslide.training.assignment import simota
from geoslide.training.sampler import Batch
from geoslide.training.teachers import unlabelled_scars


def test_varifocal():
    p = 0.8
    q = 0.6
    positive, negative = losses.varifocal_loss(tensor([p, p]).logit(), tensor([q, 0])).tolist()
    assert positive == pytest.approx(-q * (q * log(p) + (1 - q) * log(1 - p)))
    assert negative == pytest.approx(-0.75 * p**2 * log(1 - p))


def test_siou_and_iou():
    box = tensor([0.0, 0, 40, 20])
    truth = tensor([10.0, 5, 70, 35])
    iou = 30 * 15 / (800 + 1800 - 450)
    gamma = 2 - (1 - 2 * sin(asin(10 / hypot(20, 10)) - pi / 4) ** 2)
    distance = (1 - exp(-gamma * (20 / 70) ** 2)) + (1 - exp(-gamma * (10 / 35) ** 2))
    shape = (1 - exp(-20 / 60)) ** 4 + (1 - exp(-10 / 30)) ** 4
    assert losses.siou_loss(box, truth).item() == pytest.approx(1 - iou + (distance + shape) / 2, rel=1e-4)
    assert losses.siou_loss(truth, truth).item() == pytest.approx(0, abs=1e-6)
    assert losses.iou_loss(box, truth).item() == pytest.approx(1 - iou**2)


def assign(widths, truth, classes, logits=None):
    """Twelve predictions at one point: boxes from the origin, 10 high and of the given widths."""
    boxes = tensor([[[0.0, 0, width, 10] for width in widths + [0.01] * (12 - len(widths))]])
    logits = torch.zeros(1, 12, 1) if logits is None else logits
    positive, owner = simota(
        boxes, logits, tensor([truth]), tensor([classes]), torch.full((12, 2), 5.0), torch.full((12, 1), 8.0)
    )
    return {k: owner[0, k].item() for k in positive[0].nonzero()[:, 0].tolist()}


def test_simota_takes_as_many_as_the_ious_sum_to():
    assert assign([5, 9, 2, 8], [[0.0, 0, 10, 10]], [0]) == {1: 0, 3: 0}  # 0.5 + 0.9 + 0.2 + 0.8 = 2.4
    assert assign([1], [[0.0, 0, 10, 10]], [0]) == {0: 0}
    assert assign([9], [[0.0, 0, 10, 10]], [-1]) == {}
    assert assign([9], [[500.0, 500, 510, 510]], [0]) == {}


def test_simota_weighs_the_score_of_the_true_class_and_settles_disputes():
    logits = torch.zeros(1, 12, 2)
    logits[0, 0, 1] = -9
    logits[0, 1, 0] = -9
    assert assign([9, 8], [[0.0, 0, 10, 10]], [1], logits) == {1: 0}
    assert assign([12], [[0.0, 0, 10, 10], [0.0, 0, 13, 10]], [0, 0]) == {0: 1}


def test_the_outline_loss_ignores_what_is_unknown():
    share = tensor([[1.0, 0, 1]])
    weight = tensor([[1.0, 1, 0]])
    assert losses.outline_loss(
        tensor([[[0.0, 0, -9]]]), Batch(None, None, None, share, weight, None)
    ).item() == pytest.approx(2 * 2 * log(2) / 3 + 1 - 2 / 3)


def test_only_scars_far_from_every_label_are_ignored():
    batch = Batch(torch.zeros(1, 64, 64, 3), tensor([[[0.0, 0, 32, 64]]]), tensor([[0]]), None, None, None)
    scores = torch.zeros(1, 84)
    scores[0, [0, 7]] = 0.9
    assert unlabelled_scars(tensor([50.0, 0, 64, 9]).expand(1, 84, 4), scores, batch).nonzero()[:, 1].tolist() == [7]
