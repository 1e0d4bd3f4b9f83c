import pytest
import torch
from pruning import fitted, prune_pair
from torch import nn

from geoslide.networks.layers import Conv


def test_the_inputs_that_others_stand_in_for_go_first():
    torch.manual_seed(0)
    basis = torch.randn(500, 4)
    inputs = torch.cat((basis[:, :2], basis[:, :2] * 3 + 1, torch.randn(500, 2), basis[:, 2:]), 1)
    targets = basis @ torch.randn(4, 3) + 5
    kept, weight, bias = fitted(inputs, targets, group=2, count=2)
    assert kept[2:].tolist() == [False, True]
    assert inputs[:, kept.repeat_interleave(2)] @ weight.T + bias == pytest.approx(targets, abs=0.02)


@torch.no_grad()
def test_a_pair_of_convolutions_loses_its_repeated_channels_and_answers_as_before():
    torch.manual_seed(0)
    whole, slim = (nn.Sequential(Conv(6, inner), Conv(inner, 6, 3)).eval() for inner in (8, 4))
    whole[0][0].weight[4:] = whole[0][0].weight[:4]
    prune_pair(whole, slim, torch.randn(4, 6, 24, 24))
    unseen = torch.randn(1, 6, 16, 16)
    assert slim(unseen) == pytest.approx(whole(unseen), abs=0.005)
