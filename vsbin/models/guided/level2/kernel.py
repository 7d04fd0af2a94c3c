"""The blur kernel: the curve that each pixel moved along while the shutter was open."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from vsbin.models.operators.sampling import length, resize_flow, sample_along

EXPOSURE_TAPS = tuple((index + 0.5) / 8 - 0.5 for index in range(8))
# Up to this many pixels, those taps cover the path.
DENSE_PATH = 10
# The excess of white that crosses black. An estimate that rings would give more, and each block would then ring more.
GREATEST_EXCESS = 0.28


class Kernel(NamedTuple):
    """At time t of the exposure, from -1/2 to 1/2, a pixel saw what the sharp frame has at t·path + t²·bend."""

    path: Tensor
    bend: Tensor

    def resized(self, size: tuple[int, int]) -> Self:
        return type(self)(resize_flow(self.path, size), resize_flow(self.bend, size))

    def shortened(self, share: Tensor) -> Self:
        """For the middle part of the exposure."""
        return type(self)(self.path * share, self.bend * share * share)

    def blur(self, planes: Tensor) -> Tensor:
        """Equation 1 of the BIN paper."""
        return self._samples(planes).mean(2)

    def blur_with_excess(self, plane: Tensor) -> tuple[Tensor, Tensor]:
        """The plane blurred in coded values, and how much brighter a blur in linear light would be."""
        samples = self._samples(plane).flatten(1, 2)
        blurred = samples.mean(1, keepdim=True)
        variance = (samples.detach() - blurred.detach()).square().mean(1, keepdim=True)
        return blurred, (0.6 * variance / (blurred.detach().abs() + 0.05)).clamp(max=GREATEST_EXCESS)

    def _samples(self, planes: Tensor) -> Tensor:
        """What each pixel saw at each instant of the exposure, as (planes, instants, height, width)."""
        # On a long path the taps lie apart, and their comb would stripe the result. This fills the gaps.
        path, count = self.path.detach(), len(EXPOSURE_TAPS)
        gap = path * (length(path) / DENSE_PATH - 1).clamp(0, 1)
        beside = sample_along(planes, gap, (-1 / (3 * count), 1 / (3 * count))).unflatten(1, (-1, 2)).mean(2)
        filled = torch.lerp(planes, beside, 2 / 3)
        return sample_along(filled, self.path, EXPOSURE_TAPS, bend=self.bend).unflatten(1, (-1, count))
