"""A second motion for each pixel, for what is too small, thin or faint to count in the flow. It has no weights.

Balls, spokes and text are such things. Once three frames are aligned by the background's motion, they are what is left
of the middle one: its motion residual. Residuals hold no background, so they can be matched by themselves.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.flow.lucas_kanade import residual_flow
from vsbin.models.flow.search import shift_table
from vsbin.models.guided.level3.pair import Pair
from vsbin.models.operators.constants import per_channel
from vsbin.models.operators.sampling import (
    combined,
    gaussian,
    halve,
    resize,
    resize_flow,
    shifted,
    size_of,
    square,
    warp,
)
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# In quarter-size pixels, each way from the middle frame: up to 32 pixels a frame against the background.
SEARCHED = tuple(square(4))


def minmod(first: Tensor, second: Tensor) -> Tensor:
    """The one nearer to zero where their signs agree, and else 0."""
    return torch.minimum(first, second).relu() + torch.maximum(first, second).clamp(max=0)


@step(reads=taps(SMALL, "luma", -1, 0, 1) + taps("flow", "flows", -1, 0), gives=("luma", "flows"))
def motion_residual(given: Given) -> Outputs:
    """`flows` are the background's, at an eighth of the size: backward, then forward."""
    luma = given(SMALL, "luma")
    flows = _background(torch.cat([given("flow", "flows", -1)[:, 2:], given("flow", "flows")[:, :2]], 1))
    backward, forward = resize(flows * 8, size_of(luma)).chunk(2, 1)
    left = minmod(luma - warp(given(SMALL, "luma", -1), backward), luma - warp(given(SMALL, "luma", 1), forward))
    return {"luma": left, "flows": flows}


def _background(flows: Tensor) -> Tensor:
    """A broad mean, in which what differs from the broad mean counts for little."""
    small = F.avg_pool2d(flows, 4) / 4
    weight = 1 / ((small - gaussian(small, 4)).square().sum(1, keepdim=True) + 0.005).square()
    pooled = gaussian(torch.cat([small * weight, weight], 1), 3)
    return pooled[:, :-1] / pooled[:, -1:]


@step(reads=taps("motion_residual", "luma flows", 0, 1), gives=("flows",))
def second_layer(given: Given) -> Outputs:
    """At half size, a bundle of the background's intermediate flow and the second layer's."""
    residuals = Pair(*map(halve, Pair.read(given, "motion_residual", "luma")))
    size = size_of(residuals.early)
    background = (given("motion_residual", "flows")[:, 2:] - given("motion_residual", "flows", 1)[:, :2]) / 2
    background = resize_flow(background, size)
    aligned = torch.cat(residuals.warped([background * -0.5, background * 0.5]), 1)
    early, late = gaussian(halve(aligned), 0.7).chunk(2, 1)

    before, after = shifted(early, [(-x, -y) for x, y in SEARCHED]), shifted(late, SEARCHED)
    match = gaussian(halve(before * after - (before - after).square() / 2), 1.0)
    # Along a line any shift matches, and the shortest is taken.
    preference = per_channel(match, *(1e4 / (1 + 0.03 * (x * x + y * y)) for x, y in SEARCHED))
    weights = (match.relu() * preference).clamp(max=1e6).square().square()
    found = combined(weights, shift_table(weights, SEARCHED)) / (weights.sum(1, keepdim=True) + 1e-8)
    flow = background + resize(found * 4, size)
    flow = flow + resize_flow(residual_flow(*residuals.warped([flow * -0.5, flow * 0.5]), 2.5, 5e-6), size)
    return {"flows": torch.cat([background, flow], 1)}
