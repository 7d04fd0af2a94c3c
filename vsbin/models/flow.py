"""Optical flow with no weights: coarse-to-fine Lucas-Kanade, with flows spread between neighbours."""

from collections.abc import Callable

import torch
from torch import Tensor

from vsbin.models.sampling import broadly, gaussian, gradient, halve, neighbours, resize, resize_flow, size_of, warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

COARSEST = 8
SPREAD_DISTANCES = (8, 3)
REFINEMENTS = 2
WINDOW_SIGMA = 1.4
OUTLIER_RESIDUAL = 0.06
SMOOTHNESS = 2e-5
LONGEST_STEP = 1.2


@step(reads=taps(SMALL, "luma", 0, 1), gives=("flows", "apart"), name="flow")
def flow_step(given: Given) -> Outputs:
    first, second = given(SMALL, "luma"), given(SMALL, "luma", 1)
    return {"flows": flow_both_ways(first, second), "apart": are_apart(first, second)}


def flow_both_ways(first: Tensor, second: Tensor) -> Tensor:
    """Flow between two lumas at half their size, as (batch, 4, h, w): forward, then backward."""
    batch = int(first.shape[0])
    levels = [halve(torch.cat([first, second]))]
    while min(size_of(levels[-1])) >= 2 * COARSEST:
        levels.append(halve(gaussian(levels[-1], 1.0)))

    flow = torch.zeros_like(levels[-1]).repeat(1, 2, 1, 1)
    for level in reversed(levels):
        # Dropping most of the low frequencies makes the match blind to changes of lighting.
        source = level - 0.7 * broadly(level)
        target = torch.cat([source[batch:], source[:batch]])
        flow = resize_flow(flow, size_of(level))
        source_slope = torch.cat(gradient(source), 1)
        if level is levels[0]:
            # The full treatment here would take three quarters of the time, for 0.02 dB.
            flow = resize(_refine(source, source_slope, target, flow, _pooled_window), size_of(level))
            continue
        if level is not levels[-1]:
            for distance in SPREAD_DISTANCES:
                flow = _spread(source, target, flow, distance)
        for _ in range(REFINEMENTS):
            flow = _refine(source, source_slope, target, flow, _window)
    return torch.cat([flow[:batch], flow[batch:]], 1)


def are_apart(first: Tensor, second: Tensor) -> Tensor:
    """0 where both are one picture, as at the end of a shot; else 1."""
    return ((first - second).abs().amax((1, 2, 3), keepdim=True) * 1e5).clamp(max=1)


def _spread(source: Tensor, target: Tensor, flow: Tensor, distance: int) -> Tensor:
    """Each pixel takes whichever of its own and its neighbours' flows matches best."""
    choices = [flow, *neighbours(flow, distance)]
    warped = torch.cat([warp(target, choice) for choice in choices], 1)
    errors = gaussian((warped - source).abs(), 1.4)
    least = errors.amin(1, keepdim=True)
    return mix(choices, torch.softmax(errors / (-0.1 * least - 1e-5), 1))


def mix(choices: list[Tensor], weights: Tensor) -> Tensor:
    """The sum of the choices, each weighted by one channel of `weights`."""
    total = choices[0] * weights[:, :1]
    for index, choice in enumerate(choices[1:], 1):
        total = total + choice * weights[:, index : index + 1]
    return total


def _window(terms: Tensor) -> Tensor:
    return gaussian(terms, WINDOW_SIGMA)


def _pooled_window(terms: Tensor) -> Tensor:
    """About as wide as `_window`, but at half the size."""
    return gaussian(halve(terms), 0.5)


def _refine(
    source: Tensor, source_slope: Tensor, target: Tensor, flow: Tensor, window: Callable[[Tensor], Tensor]
) -> Tensor:
    warped = warp(target, flow)
    slope = (torch.cat(gradient(warped), 1) + source_slope) * 0.5
    dx, dy = slope[:, :1], slope[:, 1:]
    residual = warped - source
    trust = 1 / (1 + residual * residual / OUTLIER_RESIDUAL**2)
    # Each pixel's residual is carried back to zero flow, so that the window solves for one shared flow.
    shared = dx * flow[:, :1] + dy * flow[:, 1:] - residual
    terms = torch.cat([dx * dx, dx * dy, dy * dy, dx * shared, dy * shared], 1) * trust
    sums = window(torch.cat([terms, flow], 1))
    smooth = sums[:, 5:]
    solved = solve(sums[:, :3], sums[:, 3:5] + SMOOTHNESS * smooth, SMOOTHNESS)
    return smooth + (solved - smooth).clamp(-LONGEST_STEP, LONGEST_STEP)


def solve(tensor: Tensor, right: Tensor, damping: float) -> Tensor:
    """Solves each pixel's 2×2 system. `tensor` holds xx, xy and yy."""
    xx, xy, yy = tensor[:, :1], tensor[:, 1:2], tensor[:, 2:]
    # Written so that rounding cannot take the determinant to zero along a straight edge.
    determinant = torch.relu(xx * yy - xy * xy) + damping * (xx + yy + damping)
    x, y = right[:, :1], right[:, 1:]
    return torch.cat([(yy + damping) * x - xy * y, (xx + damping) * y - xy * x], 1) / determinant
