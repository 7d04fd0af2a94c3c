"""Evidence of the shutter: how pictures look along their own motion.

Blur smooths a picture along its motion but not across it, and leaves each edge an echo one blur length
away. Both are measured in eighths of the motion, so the evidence is alike at any resolution and speed.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.flow import overexposure
from vsbin.models.guided.motion import frame_flows
from vsbin.models.sampling import broadly, combined, gaussian, halve, length, sample_along, size_of, stencilled, warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

CELL = 16
PROFILE = tuple(eighths / 8 for eighths in range(-11, 12))
CROSS_PROFILE = tuple(eighths / 8 for eighths in range(-4, 5))
LAGS = range(1, 16)
EVIDENCE_CHANNELS = 2 * len(LAGS) + 19


@step(reads=taps(SMALL, "luma") + taps("flow", "flows apart", -1, 0), gives=("evidence",), name="evidence")
def evidence_step(given: Given) -> Outputs:
    """Statistics of one frame, for each cell of 16×16 pixels. It has no weights.

    How well the frames match is left out on purpose: it is perfect in a digital pan, blurred or not.
    """
    luma, flows_before, flows_after = given(SMALL, "luma"), given("flow", "flows", -1), given("flow", "flows")
    before_apart, after_apart = given("flow", "apart", -1), given("flow", "apart")
    luma, (height, width) = luma / overexposure(luma, luma), size_of(luma)
    cells = (height // CELL, width // CELL)

    def pooled(values: Tensor) -> Tensor:
        return F.avg_pool2d(values, size_of(values)[0] // cells[0])

    def level(values: Tensor) -> Tensor:
        return torch.log(pooled(values * values) + 2e-7) / 3 + 3

    backward, forward = flows_before[:, 2:], flows_after[:, :2]
    incoming, outgoing = frame_flows(-backward, forward, before_apart, after_apart)
    velocity = (incoming + outgoing) / 2
    speed = length(velocity)

    sparse = halve(velocity) / 2
    smooth = gaussian(luma, 0.6)
    along = sample_along(smooth, sparse, PROFILE, "bicubic")
    across = sample_along(smooth, torch.cat([-sparse[:, 1:], sparse[:, :1]], 1), CROSS_PROFILE, "bicubic")
    # Each filter along a profile is one product with a matrix, where slices would be dozens of kernels.
    places = torch.eye(len(PROFILE), device=luma.device)
    echoes = [_autocorrelation(along, rows, pooled) for rows in (places.diff(2, 0), places.diff(1, 0))]
    coarse = [combined(line, _curvatures(line)) for line in (along, across)]

    small = halve(luma)
    round_trip = length(forward + warp(flows_after[:, 2:], forward)) + length(
        backward + warp(flows_before[:, :2], backward)
    )
    doubts = torch.cat([round_trip, length(outgoing - incoming), length(velocity - broadly(velocity))], 1)
    fine = _fine_derivatives(luma, velocity / speed)
    motion = [torch.log(speed.clamp(max=16) + 0.1), (doubts / (speed + 0.2)).clamp(max=2), 1 / (1 + speed)]
    evidence = [
        *(echo * 3 for echo in echoes),
        level(torch.cat(coarse, 1)),
        level(fine),
        pooled(torch.cat(motion, 1)),
        level(small - broadly(small)),
        (before_apart * after_apart).expand(-1, 1, *cells),
    ]
    return {"evidence": torch.cat(evidence, 1) * torch.maximum(before_apart, after_apart)}


def _curvatures(profile: Tensor) -> Tensor:
    """At its middle, over three spans."""
    places = torch.eye(int(profile.shape[1]), device=profile.device)
    middle = len(places) // 2
    return torch.stack([places[middle - gap] + places[middle + gap] - 2 * places[middle] for gap in (1, 2, 4)])


def _autocorrelation(profile: Tensor, rows: Tensor, pooled: Callable[[Tensor], Tensor]) -> Tensor:
    """Of the filtered profile, scaled to a mean square of 1. It is the transform of the power spectrum."""
    count, period = len(rows), len(rows) + LAGS[-1]
    turns = torch.arange(period // 2 + 1, device=rows.device) * (2 * math.pi / period)
    # Every frequency but the first and the highest stands for its mirror image too.
    worth = torch.where(torch.sin(turns).abs() < 1e-3, 1, 2).repeat(2) / period
    phases = turns[:, None] * torch.arange(count, device=rows.device)
    power = combined(profile, torch.cat([phases.cos(), phases.sin()]) @ rows).square()
    spectrum = pooled(power / (combined(power, worth[None] / count) + 1e-6))
    lags = rows.new_tensor(LAGS)[:, None]
    return combined(spectrum, torch.cos(lags * turns).repeat(1, 2) * worth / (count - lags))


def _fine_derivatives(luma: Tensor, direction: Tensor) -> Tensor:
    """First and second derivatives, along the motion and across it, at every second pixel."""
    x, y = direction[:, :1], direction[:, 1:]
    keep, slope, curve, soften = (
        [0, 0, 1, 0, 0],
        [0, -0.5, 0, 0.5, 0],
        [0.25, 0, -0.5, 0, 0.25],
        [0, 0.1, 0.8, 0.1, 0],
    )
    factors = (
        (keep, slope),
        (slope, keep),
        (keep, curve),
        (slope, slope),
        (curve, keep),
        (keep, keep),
        (soften, soften),
    )
    stencils = luma.new_tensor([[[a * b for b in across] for a in down] for down, across in factors])
    dx, dy, dxx, dxy, dyy, centre, soft = stencilled(luma, stencils, 2).chunk(len(factors), 1)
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
