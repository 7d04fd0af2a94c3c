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
    levels = [torch.cat(evenly_lit(halve(first), halve(second)))]
    while min(size_of(levels[-1])) >= 2 * COARSEST:
        levels.append(halve(gaussian(levels[-1], 1.0)))

    surroundings = [broadly(level) for level in levels]
    repeats = _repeating(levels, surroundings) if len(levels) > 2 else None

    flow = torch.zeros_like(levels[-1]).repeat(1, 2, 1, 1)
    for level, surrounding in zip(reversed(levels), reversed(surroundings), strict=True):
        # Dropping most of the low frequencies makes the match blind to changes of lighting.
        source = level - 0.7 * surrounding
        target = torch.cat([source[batch:], source[:batch]])
        flow = resize_flow(flow, size_of(level))
        source_slope = torch.cat(gradient(source), 1)
        if level is levels[0]:
            flow = flow if repeats is None else flow * resize(1 - repeats[0], size_of(flow))
            # The full treatment here would take three quarters of the time, for 0.02 dB.
            flow = resize(_refine(source, source_slope, target, flow, _pooled_window), size_of(level))
            continue
        if repeats is not None and level is levels[1]:
            flow = flow * resize(1 - repeats[1], size_of(flow))
        if level is not levels[-1]:
            for distance in SPREAD_DISTANCES:
                flow = _spread(source, target, flow, distance)
        for _ in range(REFINEMENTS):
            flow = _refine(source, source_slope, target, flow, _window)
    return torch.cat([flow[:batch], flow[batch:]], 1)


def _repeating(levels: list[Tensor], surroundings: list[Tensor]) -> tuple[Tensor, Tensor]:
    """For the two finest levels, 1 where the search should start again from rest, to find the shortest motion.

    That is where a pattern is too fine for the coarser levels, which then lock on to any period, and where a slight
    shift explains the whole change, as it does for blinds and not for gravel in a fast pan.
    """
    first, second = (levels[0] - surroundings[0]).chunk(2)
    change, (dx, dy) = second - first, gradient(first + second)
    terms = torch.cat([dx * dx, dx * dy, dy * dy, dx * change, dy * change, change * change, first.abs()], 1)
    middling, coarse = ((levels[index] - surroundings[index]).chunk(2)[0].abs() for index in (1, 2))
    sums = gaussian(torch.cat([halve(torch.cat([halve(terms), middling], 1)), coarse], 1), 1.5)
    tensor, right, energy, fine, middling, coarse = sums.split([3, 2, 1, 1, 1, 1], 1)
    explained = (solve(tensor, right, SMOOTHNESS) * right).sum(1, keepdim=True) / (energy + 1e-5)
    is_shift = ((explained - 0.6) * 5).clamp(0, 1)

    def unseen(finer: Tensor, coarser: Tensor) -> Tensor:
        return (is_shift * ((0.5 - (coarser + 0.004) / (finer + 1e-4)) * 8).clamp(0, 1)).repeat(2, 1, 1, 1)

    return unseen(fine, middling), unseen(torch.maximum(fine, middling), coarse)


def evenly_lit(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Both at the brightness and contrast halfway between theirs, so that a flash or a fade is not taken for motion."""

    def mean(values: Tensor) -> Tensor:
        return values.mean((2, 3), keepdim=True)

    # Light changes most of the picture one way. A bright thing that enters changes only a part.
    change = (second - first).detach()
    is_relit = ((mean(change / (change.abs() + 0.01)).abs() - 0.45) * 5).clamp(0, 1)
    early, late = first - mean(first), second - mean(second)
    gain = ((mean(late.abs()) + 0.01) / (mean(early.abs()) + 0.01)).sqrt().detach()
    level = (mean(first) + mean(second)) / 2
    first, second = (
        first + is_relit * (early * gain + level - first),
        second + is_relit * (late / gain + level - second),
    )
    # Float light may lie far above white, where no network has been.
    exposure = (2 * level - 1).clamp(min=1)
    return first / exposure, second / exposure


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


def rematch(first: Tensor, second: Tensor) -> Tensor:
    """The flow that is left between two nearly aligned pictures, at half their size."""
    change, (dx, dy) = (second - first).detach(), gradient((first + second).detach() / 2)
    sums = gaussian(halve(torch.cat([dx * dx, dx * dy, dy * dy, dx * change, dy * change], 1)), 1.0)
    return (-0.5 * solve(sums[:, :3], sums[:, 3:], 1e-4)).clamp(-1, 1)


def solve(tensor: Tensor, right: Tensor, damping: float) -> Tensor:
    """Solves each pixel's 2×2 system. `tensor` holds xx, xy and yy."""
    xx, xy, yy = tensor[:, :1], tensor[:, 1:2], tensor[:, 2:]
    # Written so that rounding cannot take the determinant to zero along a straight edge.
    determinant = torch.relu(xx * yy - xy * xy) + damping * (xx + yy + damping)
    x, y = right[:, :1], right[:, 1:]
    return torch.cat([(yy + damping) * x - xy * y, (xx + damping) * y - xy * x], 1) / determinant
