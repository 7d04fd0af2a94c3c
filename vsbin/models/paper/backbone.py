"""The paper's backbone (figure 4): a residual dense network between two pixel shuffles."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.interface import HalfSafe

UPSAMPLED_FEATURES = 64


def _conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)


class DenseBlock(nn.Module):
    def __init__(self, features: int, growth: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_conv(features + index * growth, growth) for index in range(depth))
        self.fuse = _conv(features + depth * growth, features, 1)

    def forward(self, features: Tensor) -> Tensor:
        dense = features
        for layer in self.layers:
            dense = torch.cat([dense, F.relu(layer(dense))], 1)
        return self.fuse(dense) + features


class Backbone(HalfSafe):
    """Makes one RGB frame from several (equation 6)."""

    def __init__(self, frames: int, features: int, blocks: int, growth: int, depth: int) -> None:
        super().__init__()
        self.stem = _conv(12 * frames, features, 5)
        self.entry = _conv(features, features)
        self.blocks = nn.ModuleList(DenseBlock(features, growth, depth) for _ in range(blocks))
        self.gather = _conv(blocks * features, features, 1)
        self.fuse = _conv(features, features)
        self.widen = _conv(features, 4 * UPSAMPLED_FEATURES)
        self.head = _conv(UPSAMPLED_FEATURES, 3)

    def forward(self, frames: list[Tensor]) -> Tensor:
        stem = self.stem(F.pixel_unshuffle(torch.cat(frames, 1).to(self.stem.weight.dtype), 2))
        features = self.entry(stem)
        hierarchy = []
        for block in self.blocks:
            features = block(features)
            hierarchy.append(features)
        features = self.fuse(self.gather(torch.cat(hierarchy, 1))) + stem
        return self.head(F.pixel_shuffle(self.widen(features), 2)).float() + torch.stack(frames).mean(0)
