"""The path that blurred each pixel, and corrections made along it. All of them are zero where nothing moves."""

from typing import NamedTuple

import torch
from torch import Tensor

from vsbin.models.sampling import fine_detail, length, resize, resize_flow, sample_along, size_of

# Places along the blur, in blur lengths.
TAPS = (-1.5, -1.0, -0.75, -0.5, -0.25, 0.25, 0.5, 0.75, 1.0, 1.5)
# A box blur's exact inverse is a sum of its slope at these places.
SLOPE_TAPS = (-1.5, -0.5, 0.5, 1.5)
EXPOSURE_TAPS = tuple((index + 0.5) / 8 - 0.5 for index in range(8))
# Up to this many pixels, those taps cover the path.
DENSE_PATH = 10
RESIDUAL_TAPS = (-1.0, -0.5, -0.25, 0.25, 0.5, 1.0)

SHIFT_CANDIDATES = len(TAPS) + len(SLOPE_TAPS) + 1
DECONVOLUTION_CANDIDATES = len(RESIDUAL_TAPS) + 9


class Blur(NamedTuple):
    """At time t of the exposure, from -1/2 to 1/2, a pixel saw what the sharp frame has at t·path + t²·bend."""

    path: Tensor
    bend: Tensor

    def resized(self, size: tuple[int, int]) -> "Blur":
        return Blur(resize_flow(self.path, size), resize_flow(self.bend, size))

    def apply(self, planes: Tensor) -> Tensor:
        """Equation 1."""
        return torch.cat([self.samples(plane).mean(1, keepdim=True) for plane in planes.split(1, 1)], 1)

    def with_glow(self, plane: Tensor) -> tuple[Tensor, Tensor]:
        """The plane blurred in coded values, and how much brighter a blur of light would be."""
        samples = self.samples(plane)
        blurred = samples.mean(1, keepdim=True)
        spread = (samples - blurred).detach()
        return blurred, 0.6 * (spread * spread).mean(1, keepdim=True) / (blurred.detach().abs() + 0.05)

    def samples(self, luma: Tensor) -> Tensor:
        """What each pixel saw at each instant of the exposure, as channels."""
        # On a long path the taps lie apart, and their comb would stripe the result. This fills the gaps.
        path = self.path.detach()
        gap = path * ((length(path) / DENSE_PATH - 1).clamp(0, 1) / len(EXPOSURE_TAPS))
        behind, ahead = sample_along(luma, gap, (-1 / 3, 1 / 3)).chunk(2, 1)
        filled = luma + (behind + ahead - 2 * luma) / 3
        return sample_along(filled, self.path, EXPOSURE_TAPS, bend=self.bend)


def weigh(candidates: Tensor, weights: Tensor) -> Tensor:
    return (candidates * resize(weights, size_of(candidates))).sum(1, keepdim=True)


def shift_candidates(luma: Tensor, path: Tensor) -> list[Tensor]:
    """The makings of any filter along the path."""
    return [sample_along(luma, path, TAPS) - luma, _slopes(luma, path, SLOPE_TAPS), _moving_detail(luma, path)]


def deconvolution_candidates(
    blurry: Tensor, sharp: Tensor, blur: Blur, light: Tensor | float
) -> tuple[list[Tensor], Tensor]:
    """What blurring the estimate again fails to explain, spread back along the path; and beside them, the glow.

    `light` is the share of the glow to expect.
    """
    reblurred, glow = blur.with_glow(sharp)
    residual = (blurry - reblurred - glow * light) * 2
    path = blur.path.detach()
    candidates = [
        residual,
        sample_along(residual, path, RESIDUAL_TAPS),
        _slopes(residual, path, (-0.5, 0.5)),
        sharp - blurry,
        sample_along(sharp, path, (-1.0, -0.125, 0.125, 1.0)) - sharp,
        _moving_detail(sharp, path),
    ]
    return candidates, glow * 2


def _moving_detail(luma: Tensor, path: Tensor) -> Tensor:
    return fine_detail(luma) * (length(path.detach()) - 1e-3).clamp(max=1)


def _slopes(image: Tensor, path: Tensor, taps: tuple[float, ...]) -> Tensor:
    """Measured over a span that grows with the blur, since finer detail along a long one is only noise."""
    fixed = path.detach()
    reach = length(fixed)
    span = torch.sqrt(1 + reach * reach / 196)
    behind, ahead = sample_along(image, fixed * (span / (reach + 0.01)), (-1.0, 1.0)).chunk(2, 1)
    return sample_along((ahead - behind) * (reach / (4 * span)), path, taps)
