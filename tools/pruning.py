"""Narrows yolox-pro-dino without training. Each layer loses the inputs that the rest of them best stand in for, and
least squares then refits it (the "optimal brain surgeon")."""

import re
from contextlib import ExitStack

import torch
from torch.nn import functional

from geoslide.models.model import HEAD_WIDTH
from geoslide.networks.convert import build

RIDGE = 1e-4
BATCH = 4
LEAST_IMPORTANCE = 0.2


def pruned(whole, card, images):
    """`whole`, with the widths in `card`. `images` are [N, 3, 384, 384], from 0 to 1."""
    slim = build(card).eval()
    shapes = {key: values.shape for key, values in slim.state_dict().items()}
    slim.load_state_dict({key: each for key, each in whole.state_dict().items() if each.shape == shapes[key]}, False)
    senses = sensitivities(whole, images[: len(images) // 4])
    with torch.no_grad():
        weights = in_batches(lambda batch: importance(whole(batch).outline), images)
        prune_transformer(whole.dino, slim.dino, images, senses, weights)
        refit_mix(whole, slim, images, weights)
        prune_convolutions(whole, slim, images[: len(images) // 4])
    return slim


def in_batches(function, values):
    return torch.cat([function(batch) for batch in values.split(BATCH)])


def importance(outline):
    """Of each token: ground that is anything like a landslide counts more."""
    return LEAST_IMPORTANCE + functional.max_pool2d(outline + 2, 4).sigmoid().flatten(1)


def sensitivities(net, images):
    """For each layer that adds to the tokens, a matrix S: an error e in its output costs the outline about |S e|²."""
    layers = [linear for layer in net.dino.layers for linear in (layer.out, layer.fc2)]
    outputs = {}
    hooks = [layer.register_forward_hook(lambda own, _, output: outputs.update({own: output})) for layer in layers]
    sums = dict.fromkeys(layers, 0)
    for batch in images.split(BATCH):
        outline = net(batch).outline
        chance = outline.detach().sigmoid()
        noise = functional.interpolate(torch.randn_like(outline[..., ::4, ::4]), scale_factor=4)
        change = (outline * noise * (chance * (1 - chance)).sqrt()).sum()
        for layer, gradient in zip(outputs, torch.autograd.grad(change, list(outputs.values()))):
            sums[layer] += gradient.flatten(0, 1).T @ gradient.flatten(0, 1)
    for hook in hooks:
        hook.remove()
    return {layer: torch.linalg.cholesky(damped(total)).T for layer, total in sums.items()}


def damped(products):
    return products.double() + RIDGE * products.diag().mean() * torch.eye(len(products))


def fitted(inputs, targets, group, count, sense=None, weights=None):
    """The `count` groups of neighbouring columns of `inputs` that best give `targets`, and the weight and bias."""
    weights = torch.ones(len(inputs), 1) if weights is None else weights
    input_mean = (weights.T @ inputs / weights.sum())[0]
    target_mean = (weights.T @ targets / weights.sum())[0]
    centred = (inputs - input_mean).mul_(weights.sqrt())
    inverse = damped(centred.T @ centred).inverse()
    weight = ((targets - target_mean) * weights.sqrt()).T.matmul(centred).double() @ inverse
    sense = torch.eye(len(weight)).double() if sense is None else sense
    both = torch.cat((weight, sense @ weight))
    kept = torch.ones(len(inverse) // group, dtype=torch.bool)
    while kept.sum() > count:
        blocks = inverse.view(len(kept), group, len(kept), group).diagonal(0, 0, 2).permute(2, 0, 1)[kept]
        own = both[len(weight) :].view(len(weight), -1, group).permute(1, 2, 0)[kept]
        costs = (own * (blocks.inverse() @ own)).sum((1, 2))
        cheapest = int(kept.nonzero()[costs.argmin()])
        kept[cheapest] = False
        columns = slice(cheapest * group, (cheapest + 1) * group)
        stand_in = inverse[columns, columns].inverse() @ inverse[columns]
        both.addmm_(both[:, columns].clone(), stand_in, alpha=-1)
        inverse.addmm_(inverse[:, columns].clone(), stand_in, alpha=-1)
    columns = kept.repeat_interleave(group)
    weight = both[: len(weight), columns].float()
    return kept, weight, target_mean - weight @ input_mean[columns]


def assign(layer, weight, bias):
    layer.weight.copy_(weight.reshape(layer.weight.shape))
    layer.bias.copy_(bias)


def prune_transformer(whole, slim, images, senses, weights):
    """Each layer is fitted to the whole network's tokens from the pruned one's, so it mends the errors before it."""
    weights = functional.pad(weights, (1, 0), value=1).reshape(-1, 1)  # the class token comes first
    true = tokens = in_batches(whole.tokens, images)
    for old, new in zip(whole.layers, slim.layers):
        true = true + old.out(in_batches(old.attended, true))
        attended = in_batches(old.attended, tokens).flatten(0, 1)
        kept, *fit = fitted(attended, (true - tokens).flatten(0, 1), HEAD_WIDTH, new.heads, senses[old.out], weights)
        rows = kept.repeat_interleave(HEAD_WIDTH).repeat(3)
        assign(new.qkv, old.qkv.weight[rows], old.qkv.bias[rows])
        assign(new.out, *fit)
        tokens = tokens + new.out(in_batches(new.attended, tokens))

        true = true + old.fc2(in_batches(old.hidden, true))
        hidden = in_batches(old.hidden, tokens).flatten(0, 1)
        kept, *fit = fitted(hidden, (true - tokens).flatten(0, 1), 1, new.fc1.out_features, senses[old.fc2], weights)
        assign(new.fc1, old.fc1.weight[kept], old.fc1.bias[kept])
        assign(new.fc2, *fit)
        tokens = tokens + new.fc2(in_batches(new.hidden, tokens))


def refit_mix(whole, slim, images, weights):
    """The convolution that takes the transformer's features. A fit varies less than its target, so it is scaled up."""
    old = whole.side.mix[1]
    new = slim.side.mix[1]
    features = by_cell(in_batches(slim.dino, images))
    sums = by_cell(in_batches(lambda batch: old[0](whole.dino(batch)), images))
    _, weight, _ = fitted(features, sums, 1, features.shape[1], weights=weights.reshape(-1, 1))
    weight *= (sums.std(0) / (features @ weight.T).std(0))[:, None]
    assign_normalised(new, weight, sums.mean(0) - weight @ features.mean(0))


def prune_convolutions(whole, slim, images):
    blocks = [name for name, _ in whole.named_modules() if re.search(r"\.main\.[1-9]$", name)]
    heads = [f"heads.{level}.score" for level in range(len(whole.heads))]
    inputs = {whole.get_submodule(name): [] for name in (*blocks, *heads)}
    with ExitStack() as stack:
        for module in inputs:
            stack.enter_context(module.register_forward_pre_hook(lambda own, given: inputs[own].append(*given)))
        for batch in images.split(BATCH):
            whole(batch)
    for name in blocks:
        old = whole.get_submodule(name)
        prune_pair(old, slim.get_submodule(name), torch.cat(inputs.pop(old)))
    for old, new in zip(whole.heads, slim.heads):
        features = torch.cat(inputs.pop(old.score))
        scores = by_cell(old.score(features)).sigmoid().amax(1, keepdim=True)  # other cells give no landslide
        prune_branch(old.box, new.box, features, scores**2 + 1e-4)
        prune_branch(old.score, new.score, features, scores + 1e-2)


def by_cell(maps):
    return maps.movedim(1, -1).flatten(0, -2)


def prune_branch(old, new, features, weights):
    """A pair of convolutions, and a last one."""
    inner = old[:2](features)
    kept, *fit = fitted(by_cell(inner), by_cell(old[2](inner)), 1, new[2].in_channels, weights=weights)
    assign(new[2], *fit)
    prune_pair(old, new, features, kept, weights)


def prune_pair(old, new, features, outputs=slice(None), weights=None):
    """The channels between two convolutions, of which the second is 3x3 and keeps only its `outputs`."""
    inner = old[0](features)
    norm = old[1][1]
    sense = torch.diag((norm.weight / (norm.running_var + norm.eps).sqrt())[outputs]).double()
    sums = by_cell(old[1][0](inner))[:, outputs]
    kept, *fit = fitted(by_cell(functional.unfold(inner, 3, padding=1)), sums, 9, new[1][0].in_channels, sense, weights)
    copy_rows(old[0], new[0], kept)
    copy_rows(norm, new[1][1], outputs)
    assign_normalised(new[1], *fit)


def copy_rows(old, new, rows):
    new.load_state_dict({key: each[rows] if each.ndim else each for key, each in old.state_dict().items()})


def assign_normalised(layer, weight, bias):
    """Its convolution has no bias, so that goes into the normalisation."""
    layer[0].weight.copy_(weight.reshape(layer[0].weight.shape))
    layer[1].running_mean -= bias
