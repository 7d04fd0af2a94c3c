"""The small U-Net that every level of the pyramid uses to weigh its candidates."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.network import HalfSafe


def compress(difference: Tensor, gain: float = 30) -> Tensor:
    """Linear near zero and a square root beyond, so that faint and strong edges both register."""
    scaled = difference * gain
    return scaled / torch.sqrt(1 + scaled.abs())


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = _conv(width, width)
        self.second = _conv(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(F.relu(self.first(features)))


class UNet(HalfSafe):
    """Works at half its input's size and below. Height and width are multiples of 2 ** len(widths)."""

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.stem = nn.Conv2d(inputs, widths[0], 2, stride=2)
        self.entry = _conv(widths[0], widths[0])
        self.downs = nn.ModuleList(_conv(fine, coarse, stride=2) for fine, coarse in steps)
        self.blocks = nn.ModuleList(Residual(coarse) for _, coarse in steps)
        self.ups = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps)
        self.merges = nn.ModuleList(_conv(fine, fine) for fine, _ in steps)
        self.head = nn.Conv2d(widths[0], outputs, 1)
        # Starting near zero leaves each level its untrained behaviour, which is already useful.
        nn.init.normal_(self.head.weight, std=1e-3)
        nn.init.zeros_(self.head.get_parameter("bias"))

    def forward(self, cues: list[Tensor]) -> Tensor:
        """One value for each output and each 2×2 block of the cues."""
        stem = self.stem(torch.cat(cues, 1).to(self.stem.weight.dtype))
        features = stem + self.entry(F.relu(stem))
        skips = []
        for down, block in zip(self.downs, self.blocks, strict=True):
            skips.append(features)
            features = block(down(F.relu(features)))
        for up, merge in zip(reversed(self.ups), reversed(self.merges), strict=True):
            features = skips.pop() + F.interpolate(up(features), scale_factor=2.0)
            features = features + merge(F.relu(features))
        return self.head(features).contiguous().float()
