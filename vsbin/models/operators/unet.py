"""The small U-Net that every level of the pyramid uses to weigh its candidates."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.interface import HalfSafe
from vsbin.models.operators.sampling import replaceable, size_of


def compress(difference: Tensor, gain: float = 30) -> Tensor:
    """Linear near zero and a square root beyond, so that faint and strong edges both register."""
    scaled = difference.detach() * gain
    return scaled * torch.rsqrt(1 + scaled.abs())


def compress_length(length: Tensor) -> Tensor:
    """From 0 to 4, so that motion faster than any in training still looks familiar."""
    return length.detach() / (length.detach() * 0.25 + 1.5)


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = _conv(width, width)
        self.second = _conv(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(F.relu(self.first(features)))


class Projection(HalfSafe):
    """Features in any layout and precision, to fp32 planes."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.head = nn.Conv2d(inputs, outputs, 1)

    def starting_small(self) -> Self:
        """Answers near zero leave a part its untrained behaviour, which is already useful."""
        # A checkpoint is laid out on the meta device, where this call would import torch's compiler for seconds.
        if not self.head.weight.is_meta:
            nn.init.normal_(self.head.weight, std=1e-3)
        nn.init.zeros_(self.head.get_parameter("bias"))
        return self

    def forward(self, features: Tensor) -> Tensor:
        with training_precision(features):
            return project(features.to(self.head.weight.dtype), self.head)


@replaceable
def project(features: Tensor, head: nn.Conv2d) -> Tensor:
    return head(features).contiguous().float()


def has_fast_bf16(like: Tensor) -> bool:
    if like.is_cuda:
        return torch.cuda.is_bf16_supported(False)
    return like.is_cpu and torch.cpu._is_avx512_bf16_supported()


def training_precision(like: Tensor) -> AbstractContextManager[object]:
    """Training uses bf16 where it is fast. In inference, the type of the weights decides."""
    is_narrow = torch.is_grad_enabled() and has_fast_bf16(like)
    return torch.autocast(like.device.type, torch.bfloat16) if is_narrow else nullcontext()


class UNet(HalfSafe):
    """Works at half its input's size and below. Height and width are multiples of 2 ** len(widths)."""

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], carried: int = 0) -> None:
        """`carried` is the width of the features that join it at half size: mostly an earlier U-Net's."""
        super().__init__()
        steps = list(pairwise(widths))
        self.stem = nn.Conv2d(inputs, widths[0], 2, stride=2)
        self.carry = nn.Conv2d(carried, widths[0], 1) if carried else None
        self.entry = _conv(widths[0], widths[0])
        self.downs = nn.ModuleList(_conv(fine, coarse, stride=2) for fine, coarse in steps)
        self.blocks = nn.ModuleList(Residual(coarse) for _, coarse in steps)
        self.ups = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps)
        self.merges = nn.ModuleList(_conv(fine, fine) for fine in widths[: max(len(steps), 1)])
        self.answer = Projection(widths[0], outputs).starting_small()

    def forward(
        self, cues: list[Tensor], earlier: Tensor | None = None, conditioning: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """One value for each output and each 2×2 block of the cues, and the features behind them.

        `earlier` are those features, and `conditioning` more of them that are the same at every pixel.
        """
        dtype = self.stem.weight.dtype
        with training_precision(cues[0]):
            stem = self.stem(torch.cat([cue.detach().to(dtype) for cue in cues], 1))
            if self.carry and earlier is not None:
                width = int(earlier.shape[1])
                own, rest = self.carry.weight.split([width, self.carry.in_channels - width], 1)
                carried = F.conv2d(earlier.to(dtype), own, self.carry.bias)
                carried = carried if conditioning is None else carried + F.conv2d(conditioning.to(dtype), rest)
                stem = stem + (carried if size_of(carried) == size_of(stem) else _doubled(carried))
            features = stem + self.entry(F.relu(stem))
            skips = []
            for down, block in zip(self.downs, self.blocks, strict=True):
                skips.append(features)
                features = block(down(F.relu(features)))
            for level in reversed(range(len(self.merges))):
                if skips:
                    features = skips.pop() + _doubled(self.ups[level](features))
                features = features + self.merges[level](F.relu(features))
        return self.answer(features), features


def _doubled(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2.0)
