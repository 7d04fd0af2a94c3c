"""Corrections made along the blur kernel, for a block to weigh. All of them are zero where nothing moves."""

import torch
from torch import Tensor

from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.operators.gates import motion_gate
from vsbin.models.operators.sampling import fine_detail, length, sample_along

# Places along the blur, in blur lengths.
TAPS = (-1.5, -1.0, -0.75, -0.5, -0.25, 0.25, 0.5, 0.75, 1.0, 1.5)
# A box blur's exact inverse is a sum of its slope at these places.
SLOPE_TAPS = (-1.5, -0.5, 0.5, 1.5)
RESIDUAL_TAPS = (-1.0, -0.5, -0.25, 0.25, 0.5, 1.0)

FILTER_CANDIDATES = len(TAPS) + len(SLOPE_TAPS) + 1
DECONVOLUTION_CANDIDATES = len(RESIDUAL_TAPS) + 9


def filter_candidates(luma: Tensor, path: Tensor) -> list[Tensor]:
    """The terms of any filter along the path."""
    return [
        sample_along(luma, path, TAPS) - luma,
        _slopes(luma, path, SLOPE_TAPS),
        fine_detail(luma) * motion_gate(path),
    ]


def deconvolution_candidates(
    blurry: Tensor, sharp: Tensor, kernel: Kernel, moving: Tensor, linear: Tensor | float
) -> tuple[list[Tensor], Tensor]:
    """The data term, which comes first, and filters of it and of the estimate; then the excess of linear light.

    The data term is what blurring the estimate again fails to explain. `moving` is the kernel's motion gate, and
    `linear` is the share of that excess to expect.
    """
    reblurred, excess = kernel.blur_with_excess(sharp)
    residual = (blurry - reblurred - excess * linear) * 2
    path = kernel.path.detach()
    candidates = [
        residual,
        sample_along(residual, path, RESIDUAL_TAPS),
        _slopes(residual, path, (-0.5, 0.5)),
        sharp - blurry,
        sample_along(sharp, path, (-1.0, -0.125, 0.125, 1.0)) - sharp,
        fine_detail(sharp) * moving,
    ]
    return candidates, excess * 2


def _slopes(image: Tensor, path: Tensor, taps: tuple[float, ...]) -> Tensor:
    """Measured over a span that grows with the blur, since finer detail along a long one is only noise."""
    fixed = path.detach()
    reach = length(fixed)
    span = torch.sqrt(1 + reach * reach / 196)
    behind, ahead = sample_along(image, fixed * (span / (reach + 0.01)), (-1.0, 1.0)).chunk(2, 1)
    return sample_along((ahead - behind) * (reach / (4 * span)), path, taps)
