"""A second motion for each pixel, for what is too small, thin or faint to count in the flow. It has no weights.

Balls, spokes and text are such things. Once three frames are aligned by the background's motion, they are what is left
of the middle one: its motion residual. Residuals hold no background, so they can be matched by themselves.
"""

import math

import torch
from torch import Tensor

from vsbin.models.flow.lucas_kanade import residual_flow
from vsbin.models.flow.prevailing import background_flows, mean_shifted
from vsbin.models.flow.search import shift_table
from vsbin.models.guided.level3.pair import Pair
from vsbin.models.operators.constants import per_channel
from vsbin.models.operators.sampling import (
    combined,
    gaussian,
    halve,
    mix,
    resize,
    resize_flow,
    sample_along,
    shifted,
    size_of,
    square,
    warp,
)
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# The searches: how far each reaches, in steps, and a step in quarter-size pixels. Fast things are looked for up to
# 32 pixels a frame from the background's motion, and scrolling text more finely, up to 12 from rest.
FROM_BACKGROUND, FROM_REST = (4, 2), (3, 1)
# A pixel keeps a flow of its own only if that matches this many times as well as the one shared round about.
SHARED_PREFERENCE = 4


def minmod(first: Tensor, second: Tensor) -> Tensor:
    """The one nearer to zero where their signs agree, and else 0."""
    return torch.minimum(first, second).relu() + torch.maximum(first, second).clamp(max=0)


@step(reads=taps(SMALL, "luma", -1, 0, 1) + taps("flow", "flows", -1, 0), gives=("luma", "flows"))
def motion_residual(given: Given) -> Outputs:
    """`flows` are the background's, at an eighth of the size: backward, then forward."""
    previous, luma, following = (given(SMALL, "luma", offset) for offset in (-1, 0, 1))
    flows = torch.cat([given("flow", "flows", -1)[:, 2:], given("flow", "flows")[:, :2]], 1)
    flows = background_flows(previous, luma, following, halve(halve(flows)) / 4)
    backward, forward = resize(flows * 8, size_of(luma)).chunk(2, 1)
    left = minmod(luma - warp(previous, backward), luma - warp(following, forward))
    return {"luma": left, "flows": flows}


@step(reads=taps("motion_residual", "luma flows", 0, 1) + taps("flow", "flows"), gives=("flows",))
def second_layer(given: Given) -> Outputs:
    """At half size, a bundle of the background's intermediate flow and the second layer's."""
    residuals = Pair(*map(halve, Pair.read(given, "motion_residual", "luma")))
    background = (given("motion_residual", "flows")[:, 2:] - given("motion_residual", "flows", 1)[:, :2]) / 2
    background = resize_flow(background, size_of(residuals.early))
    fast = background + _searched(residuals.warped([background * -0.5, background * 0.5]), *FROM_BACKGROUND)
    slow = _refined(residuals, _searched(residuals, *FROM_REST))
    # Where the layer is bold, the flow itself has followed it.
    forward, backward = given("flow", "flows").chunk(2, 1)
    flow = _refined(residuals, _best_of(residuals, torch.cat([fast, slow, forward, -backward], 1)))
    # Credits move as one, and a mean over many strokes is more exact than any one stroke.
    shared = mean_shifted(halve(flow), _likeness_along(residuals, flow) + 1e-9, scale=2, sigma=4, iterations=3)
    flow = _best_of(residuals, torch.cat([resize(shared, size_of(flow)), flow], 1), SHARED_PREFERENCE, 1)
    return {"flows": torch.cat([background, flow], 1)}


def _likeness(before: Tensor, after: Tensor) -> Tensor:
    """Of two residuals, at half their size. It is 0 where either is empty."""
    return gaussian(halve(before * after - (before - after).square() / 2), 1.2).relu()


def _favouring_most(likeness: Tensor) -> Tensor:
    """Weights that add up to 1. Where nothing is alike, the first wins."""
    first = per_channel(likeness, 0.01, *[0] * (int(likeness.shape[1]) - 1))
    weights = (likeness / (likeness.amax(1, keepdim=True) + 1e-7) + first).square().square().square()
    return weights / weights.sum(1, keepdim=True)


def _searched(residuals: Pair, reach: int, step: int) -> Tensor:
    """The flow between them, to the nearest step."""
    shifts = tuple(sorted(((x * step, y * step) for x, y in square(reach)), key=lambda shift: math.hypot(*shift)))
    early, late = gaussian(halve(torch.cat(residuals, 1)), 0.35 * step).chunk(2, 1)
    before = shifted(early, [(-(x // 2), -(y // 2)) for x, y in shifts])
    after = shifted(late, [(x - x // 2, y - y // 2) for x, y in shifts])
    # Along a line any shift matches, and the shortest is taken.
    preference = per_channel(before, *(1 / (1 + 0.008 * (x * x + y * y)) for x, y in shifts))
    found = combined(_favouring_most(_likeness(before, after) * preference), shift_table(before, shifts))
    return resize(found * 2, size_of(residuals.early))


def _likeness_along(residuals: Pair, bundle: Tensor) -> Tensor:
    return _likeness(sample_along(residuals.early, bundle, [-0.5]), sample_along(residuals.late, bundle, [0.5]))


def _best_of(residuals: Pair, bundle: Tensor, *preferences: float) -> Tensor:
    likeness = _likeness_along(residuals, bundle)
    likeness = likeness * per_channel(likeness, *preferences) if preferences else likeness
    return mix(bundle, resize(_favouring_most(likeness), size_of(bundle)))


def _refined(residuals: Pair, flow: Tensor) -> Tensor:
    return flow + resize_flow(residual_flow(*residuals.warped([flow * -0.5, flow * 0.5]), 2.5, 5e-6), size_of(flow))
