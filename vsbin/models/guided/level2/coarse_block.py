"""One deconvolution block at half the working size."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from vsbin.models.guided.context import FrameContext
from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.operators.gates import luma_residual, motion_gate, residual_gate
from vsbin.models.operators.sampling import length, mix, resize, size_of, weigh
from vsbin.models.operators.unet import UNet, compress, compress_length
from vsbin.models.steps import Given
from vsbin.stream.plan import Tap, taps


class Estimate(NamedTuple):
    """A half-size frame on its way to being sharp, its kernel, and the features of the block that made it."""

    luma: Tensor
    path: Tensor
    bend: Tensor
    features: Tensor

    @property
    def kernel(self) -> Kernel:
        return Kernel(self.path, self.bend)

    @classmethod
    def reads(cls, *offsets: int) -> tuple[Tap, ...]:
        return taps("coarse_deblur", " ".join(cls._fields), *offsets)

    @classmethod
    def first(cls, given: Given, *offsets: int) -> Self:
        """The first estimates of the frames at these offsets, as one batch."""
        return cls(*(given.batch("coarse_deblur", name, *offsets) for name in cls._fields))


class CoarseBlock(nn.Module):
    """Weighs candidate corrections, adds a small residual where there is motion, and corrects the kernel."""

    CUES = 4

    def __init__(self, candidates: int, widths: Sequence[int], carried: int, kernel_hints: int = 0) -> None:
        """`kernel_hints` is 1 if the caller has a correction of its own for the path, and one for the bend."""
        super().__init__()
        self.candidates, self.outputs = candidates, (candidates, 4, 5 + 2 * kernel_hints)
        self.net = UNet(candidates + self.CUES, sum(self.outputs), widths, carried)

    def forward(
        self,
        context: FrameContext,
        estimate: Estimate,
        corrections: list[Tensor],
        conditioning: Tensor | None = None,
        kernel_hints: Kernel | None = None,
    ) -> Estimate:
        (previous, blurry, following), candidates = context.half, torch.cat(corrections, 1)
        lengths = length(torch.cat([2 * estimate.path.detach(), 4 * context.acceleration], 1))
        cues = [compress(candidates), compress_length(lengths), context.shutter.expand_as(blurry), blurry - 0.5]
        answer, features = self.net(cues, estimate.features, conditioning)
        weights, residual, steering = (answer * context.strength).split(self.outputs, 1)
        gate = residual_gate((previous - blurry).abs() + (following - blurry).abs(), 0.05) * motion_gate(estimate.path)
        luma = (estimate.luma + weigh(candidates, weights)).addcmul(luma_residual(residual), gate)

        steering = resize(steering.clamp(-1, 1) / 2, size_of(luma))
        of_path, of_bend, *of_hints = steering.split([3, 2, 1, 1] if kernel_hints else [3, 2], 1)
        ways = torch.cat([estimate.path, context.acceleration * context.shutter], 1)
        kernel = [estimate.path + mix(torch.cat([ways, context.path], 1), of_path), estimate.bend + mix(ways, of_bend)]
        if kernel_hints:
            kernel = list(map(torch.addcmul, kernel, kernel_hints, of_hints))
        return Estimate(luma, kernel[0], kernel[1], features)
