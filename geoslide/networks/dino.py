"""The first layers of DINOv2-small (Meta, Apache-2.0), run on abutting windows so that any tile size costs alike."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoslide.models.model import HEAD_WIDTH
from geoslide.models.model import TRANSFORMER_WINDOW as WINDOW

CELLS = 24  # a window's tokens a side: one for each 16 pixels
PATCH = 14  # pixels that DINOv2 expects of a token
WIDTH = 384
WHOLE = [(6, 4 * WIDTH)] * 6  # attention heads and hidden units of each layer, before any pruning
TAPS = (0, 2, 3, 5)  # the layers whose outputs are used
CHANNELS = len(TAPS) * WIDTH


def normalised(images: Tensor) -> Tensor:
    """As DINOv2 was trained, but alike for the three bands."""
    return (images - 0.45) / 0.226


class Layer(nn.Module):
    """One of DINOv2's, with query, key and value joined and the layer scales folded in."""

    def __init__(self, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(WIDTH, 1e-6)
        self.qkv = nn.Linear(WIDTH, 3 * heads * HEAD_WIDTH)
        self.out = nn.Linear(heads * HEAD_WIDTH, WIDTH)
        self.norm2 = nn.LayerNorm(WIDTH, 1e-6)
        self.fc1 = nn.Linear(WIDTH, hidden)
        self.fc2 = nn.Linear(hidden, WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.out(self.attended(tokens))
        return tokens + self.fc2(self.hidden(tokens))

    def attended(self, tokens: Tensor) -> Tensor:
        joined = self.qkv(self.norm1(tokens)).reshape(-1, CELLS**2 + 1, 3, self.heads, HEAD_WIDTH)
        query, key, value = joined.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value)
        return attended.transpose(1, 2).reshape(-1, CELLS**2 + 1, self.heads * HEAD_WIDTH)

    def hidden(self, tokens: Tensor) -> Tensor:
        return functional.gelu(self.fc1(self.norm2(tokens)))

    def copy_from(self, source: Any) -> None:
        """`source` is a layer of the transformers library's Dinov2Model."""
        linears = [module for module in source.modules() if isinstance(module, nn.Linear)]
        query, key, value, out, fc1, fc2 = linears
        self.norm1.load_state_dict(source.norm1.state_dict())
        self.norm2.load_state_dict(source.norm2.state_dict())
        self.fc1.load_state_dict(fc1.state_dict())
        self.qkv.weight.data = torch.cat((query.weight, key.weight, value.weight)).detach()
        self.qkv.bias.data = torch.cat((query.bias, key.bias, value.bias)).detach()
        for own, theirs, scale in ((self.out, out, source.layer_scale1), (self.fc2, fc2, source.layer_scale2)):
            own.weight.data = (theirs.weight * scale.lambda1[:, None]).detach()
            own.bias.data = (theirs.bias * scale.lambda1).detach()


class Dino(nn.Module):
    """From RGB in 0..1 to `CHANNELS` features at stride 16."""

    def __init__(self, layers: Sequence[Sequence[int]] = ()) -> None:
        super().__init__()
        self.patch = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.layers = nn.ModuleList(Layer(heads, hidden) for heads, hidden in layers or WHOLE)
        self.pos = nn.Buffer(torch.zeros(1, CELLS**2, WIDTH))
        self.cls = nn.Buffer(torch.zeros(1, 1, WIDTH))

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[2:]
        rows = (height + WINDOW - 1) // WINDOW
        columns = (width + WINDOW - 1) // WINDOW
        padded = functional.pad(image, (0, columns * WINDOW - width, 0, rows * WINDOW - height))
        windows = padded.reshape(-1, 3, rows, WINDOW, columns, WINDOW).permute(0, 2, 4, 1, 3, 5)
        features = self.of_windows(windows.reshape(-1, 3, WINDOW, WINDOW))
        grid = features.reshape(-1, rows, columns, CELLS, CELLS, CHANNELS).permute(0, 5, 1, 3, 2, 4)
        return grid.reshape(-1, CHANNELS, rows * CELLS, columns * CELLS)[:, :, : height // 16, : width // 16]

    def tokens(self, windows: Tensor) -> Tensor:
        reduced = functional.interpolate(normalised(windows), size=(CELLS * PATCH,) * 2, mode="bilinear")
        tokens = self.patch(reduced).flatten(2).transpose(1, 2) + self.pos
        return torch.cat((self.cls.expand(tokens.shape[0], -1, -1), tokens), 1)

    def of_windows(self, windows: Tensor) -> Tensor:
        tokens = self.tokens(windows)
        taps = []
        for number, layer in enumerate(self.layers):
            tokens = layer(tokens)
            if number in TAPS:
                taps.append(functional.layer_norm(tokens[:, 1:], (WIDTH,)))
        return torch.cat(taps, -1)

    def copy_from(self, source: Any) -> None:
        """`source` is DINOv2-small, as the transformers library loads it."""
        embeddings = source.embeddings
        side = CELLS * PATCH
        positions = embeddings.interpolate_pos_encoding(torch.empty(1, CELLS**2 + 1, WIDTH), side, side).detach()
        self.patch.load_state_dict(embeddings.patch_embeddings.projection.state_dict())
        self.pos.copy_(positions[:, 1:])
        self.cls.copy_(embeddings.cls_token.detach() + positions[:, :1])
        for own, theirs in zip(self.get_submodule("layers").children(), source.encoder.layer):
            assert isinstance(own, Layer)
            own.copy_from(theirs)
