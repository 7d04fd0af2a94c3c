"""The shutter's features: how a picture looks along its own motion. They have no weights.

Blur smooths a picture along its motion but not across it, and leaves each edge an echo one blur length
away. Both are measured in eighths of the motion, so the features are alike at any resolution and speed.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.guided.context import FrameMotion, frame_gain
from vsbin.models.operators.constants import constant
from vsbin.models.operators.sampling import (
    broadly,
    combined,
    gaussian,
    halve,
    length,
    sample_along,
    size_of,
    stencilled,
    warp,
)
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

CELL = 16
# Where the picture is sampled along the motion and across it, in frames of that motion.
PROFILE = tuple(eighths / 8 for eighths in range(-11, 12))
CROSS_PROFILE = tuple(eighths / 8 for eighths in range(-4, 5))
# Of the echoes, in eighths.
LAGS = range(1, 16)
FEATURES = 2 * len(LAGS) + 19


@step(reads=taps(SMALL, "luma") + FrameMotion.READS, gives=("features",))
def shutter_features(given: Given) -> Outputs:
    """(FEATURES, H/16, W/16). How well the frames match is left out: it is perfect in a digital pan, blurred or not."""
    luma, motion = given(SMALL, "luma") / frame_gain(given), FrameMotion(given)
    cells = tuple(side // CELL for side in size_of(luma))

    def pooled(values: Tensor) -> Tensor:
        return F.avg_pool2d(values, size_of(values)[0] // cells[0])

    def log_energy(values: Tensor) -> Tensor:
        return torch.log(pooled(values * values) + 2e-7) / 3 + 3

    velocity, speed = motion.velocity, length(motion.velocity)
    sparse, smooth = halve(velocity) / 2, gaussian(luma, 0.6)
    along = sample_along(smooth, sparse, PROFILE, "bicubic")
    across = sample_along(smooth, torch.cat([-sparse[:, 1:], sparse[:, :1]], 1), CROSS_PROFILE, "bicubic")
    curvatures = [combined(line, _curvatures(line, int(line.shape[1]))) for line in (along, across)]

    ways = (motion.forward, given("flow", "flows")[:, 2:]), (motion.backward, given("flow", "flows", -1)[:, :2])
    round_trip = torch.add(*(length(there + warp(back, there)) for there, back in ways))
    flow_errors = torch.cat([round_trip, length(motion.acceleration), length(velocity - broadly(velocity))], 1)
    of_motion = [torch.log(speed.clamp(max=16) + 0.1), (flow_errors / (speed + 0.2)).clamp(max=2), 1 / (1 + speed)]
    small = halve(luma)
    features = [
        *(_autocorrelation(along, order, pooled) * 3 for order in (2, 1)),
        log_energy(torch.cat(curvatures, 1)),
        log_energy(_fine_derivatives(luma, velocity / speed)),
        pooled(torch.cat(of_motion, 1)),
        log_energy(small - broadly(small)),
        (motion.has_previous * motion.has_following).expand(-1, 1, *cells),
    ]
    return {"features": torch.cat(features, 1) * torch.maximum(motion.has_previous, motion.has_following)}


@constant
def _curvatures(taps: int) -> Tensor:
    """At a profile's middle, over three spans."""
    places, middle = torch.eye(taps), taps // 2
    return torch.stack([places[middle - gap] + places[middle + gap] - 2 * places[middle] for gap in (1, 2, 4)])


def _autocorrelation(profile: Tensor, order: int, pooled: Callable[[Tensor], Tensor]) -> Tensor:
    """Of the profile's differences of this order, scaled to a mean square of 1.

    It is the transform of the power spectrum: three products with a matrix, where slices would be dozens of kernels.
    """
    transform, mean_square, inverse = (_fourier(profile, order, part) for part in range(3))
    power = combined(profile, transform).square()
    return combined(pooled(power / (combined(power, mean_square) + 1e-6)), inverse)


@constant
def _fourier(order: int, part: int) -> Tensor:
    differences = torch.eye(len(PROFILE)).diff(order, 0)
    count, period = len(differences), len(differences) + LAGS[-1]
    turns = torch.arange(period // 2 + 1) * (2 * math.pi / period)
    # Every frequency but the first and the highest stands for its mirror image too.
    worth = torch.where(torch.sin(turns).abs() < 1e-3, 1, 2).repeat(2) / period
    phases, lags = turns[:, None] * torch.arange(count), torch.tensor(LAGS)[:, None]
    inverse = torch.cos(lags * turns).repeat(1, 2) * worth / (count - lags)
    return (torch.cat([phases.cos(), phases.sin()]) @ differences, worth[None] / count, inverse)[part]


@constant
def _derivative_stencils() -> Tensor:
    keep, slope, curve = [0, 0, 1, 0, 0], [0, -0.5, 0, 0.5, 0], [0.25, 0, -0.5, 0, 0.25]
    soften = [0, 0.1, 0.8, 0.1, 0]
    factors = (keep, slope), (slope, keep), (keep, curve), (slope, slope), (curve, keep), (keep, keep), (soften, soften)
    return torch.tensor([[[a * b for b in across] for a in down] for down, across in factors])


def _fine_derivatives(luma: Tensor, direction: Tensor) -> Tensor:
    """First and second derivatives, along the motion and across it, at every second pixel."""
    x, y = direction.chunk(2, 1)
    dx, dy, dxx, dxy, dyy, centre, soft = stencilled(luma, _derivative_stencils(luma), 2).split(1, 1)
    mixed = 2 * x * y * dxy
    return torch.cat(
        [
            x * dx + y * dy,
            x * dy - y * dx,
            x * x * dxx + y * y * dyy + mixed,
            y * y * dxx + x * x * dyy - mixed,
            x * y * (dyy - dxx) + (x * x - y * y) * dxy,
            centre - soft,
        ],
        1,
    )
