"""A second motion for each pixel, for what is too small, thin or faint to have a say in the flow.

Balls, spokes, text and logos are such strays. Once three frames are aligned by the motion that prevails around them,
a stray is what is left of the middle one. Those residues hold no background, so they can be matched by themselves.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.flow import rematch
from vsbin.models.sampling import combined, gaussian, halve, resize, resize_flow, shifted, size_of, square, warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# In quarter-size pixels, each way from the middle frame: up to 32 pixels a frame against the background.
SEARCHED = square(4)


def common(first: Tensor, second: Tensor) -> Tensor:
    """The lesser of the two where their signs agree, and else 0."""
    return torch.minimum(first, second).relu() + torch.maximum(first, second).clamp(max=0)


@step(reads=taps(SMALL, "luma", -1, 0, 1) + taps("flow", "flows", -1, 0), gives=("luma", "flows"))
def residue(given: Given) -> Outputs:
    """`flows` are the prevailing ones, at an eighth of the size: backward, then forward."""
    luma = given(SMALL, "luma")
    flows = _prevailing(torch.cat([given("flow", "flows", -1)[:, 2:], given("flow", "flows")[:, :2]], 1))
    backward, forward = resize(flows * 8, size_of(luma)).chunk(2, 1)
    left = common(luma - warp(given(SMALL, "luma", -1), backward), luma - warp(given(SMALL, "luma", 1), forward))
    return {"luma": left, "flows": flows}


def _prevailing(flows: Tensor) -> Tensor:
    """A broad mean, in which what differs from the broad mean has little say."""
    small = F.avg_pool2d(flows, 4) / 4
    say = 1 / ((small - gaussian(small, 4)).square().sum(1, keepdim=True) + 0.005).square()
    pooled = gaussian(torch.cat([small * say, say], 1), 3)
    return pooled[:, :-1] / pooled[:, -1:]


@step(reads=taps("residue", "luma flows", 0, 1), gives=("motions",), name="strays")
def strays_step(given: Given) -> Outputs:
    """At half size, a bundle of the background's motion and the strays', through each pixel of the middle frame."""
    first, second = halve(given("residue", "luma")), halve(given("residue", "luma", 1))
    size = size_of(first)
    background = (given("residue", "flows")[:, 2:] - given("residue", "flows", 1)[:, :2]) / 2
    background = resize_flow(background, size)
    aligned = torch.cat([warp(first, -background / 2), warp(second, background / 2)], 1)
    early, late = gaussian(halve(aligned), 0.7).chunk(2, 1)

    before, after = shifted(early, [(-x, -y) for x, y in SEARCHED]), shifted(late, SEARCHED)
    match = gaussian(halve(before * after - (before - after).square() / 2), 1.0)
    shifts = first.new_tensor(SEARCHED)
    # Along a line any shift matches, and the shortest is taken.
    say = (match.relu() * (1e4 / (1 + 0.03 * shifts.square().sum(1).view(-1, 1, 1)))).clamp(max=1e6).square().square()
    found = combined(say, shifts.T) / (say.sum(1, keepdim=True) + 1e-8)
    stray = background + resize(found * 4, size)
    stray = stray + resize_flow(rematch(warp(first, -stray / 2), warp(second, stray / 2), 2.5, 5e-6), size)
    return {"motions": torch.cat([background, stray], 1)}
