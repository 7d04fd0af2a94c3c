"""Opens the shutter for a frame that is plainly more smeared than one nearby. It has no weights.

A jolt smears a frame even at a shutter too short to measure. Motion takes detail away in one direction, where focus,
light and codecs take it in all. So this compares structure tensors, and only a loss that has a direction counts.
The size of that loss gives the blur's length, and the length over the frame's speed is its shutter.
"""

import torch
from torch import Tensor

from vsbin.models.flow.chain import chain_reads, hop, twice
from vsbin.models.guided.context import FrameMotion
from vsbin.models.operators.gates import ramp, residual_gate
from vsbin.models.operators.sampling import gaussian, gradient, halve, length, warp
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# In frames. The least is enough for the fusion to run in full. Past the most, the flow has missed the jolt.
LEAST_SHUTTER, MOST_SHUTTER = 1 / 12, 1 / 2
# The width of an edge in a sharp frame, as a Gaussian's, in pixels.
EDGE = 1.2
# A neighbour has this many times the frame's detail where the shutter starts to open, and where it is open.
SMEARED = (1.24, 1.3)
# The change of luma at which a spot counts half. Beyond it the flow has failed, or something hides the spot.
MISMATCH = 0.03
# A mean square of slopes. Fainter detail is noise.
FAINT = 2e-5


@step(reads=taps(SMALL, "luma"), gives=("tensor",))
def structure(given: Given) -> Outputs:
    """At an eighth of the working size: the structure tensor's xx, xy and yy, and then the luma."""
    luma = given(SMALL, "luma")
    dx, dy = gradient(luma).chunk(2, 1)
    products = torch.cat([dx * dx, dx * dy, dy * dy], 1)
    # A few bold edges must not decide for the whole frame.
    products = products * torch.rsqrt(1 + (dx * dx + dy * dy) * 100)
    return {"tensor": gaussian(halve(halve(halve(torch.cat([products, luma], 1)))), 1.0)}


def frame_shutter_step(radius: int) -> Declared:
    reads = taps("structure", "tensor", *range(-radius, radius + 1)) + taps("shutter_estimate", "shutter")

    @step(reads + chain_reads(radius), gives=("shutter",))
    def frame_shutter(given: Given) -> Outputs:
        ratio = smear(given, radius)
        # An edge's energy falls as its width grows, and a blur of length L adds L²/12 to the square of that width.
        blur = EDGE * (12 * (ratio * ratio - 1)).relu().sqrt()
        own = (blur / _speed(given)).clamp(LEAST_SHUTTER, MOST_SHUTTER) * ramp(ratio, *SMEARED)
        return {"shutter": torch.maximum(given("shutter_estimate", "shutter"), own)}

    return frame_shutter


def _speed(given: Given) -> Tensor:
    """Of the frame's detail, in pixels a frame."""
    xx, _, yy, _ = given("structure", "tensor").chunk(4, 1)
    detail, speed = xx + yy + FAINT, 2 * length(halve(halve(FrameMotion(given).velocity)))
    return (detail * speed).mean((2, 3), keepdim=True) / detail.mean((2, 3), keepdim=True)


def smear(given: Given, radius: int) -> Tensor:
    """How many times the frame's detail the best neighbour has, in the direction where the frame lacks most."""
    own, ratios = twice(given("structure", "tensor")), list[Tensor]()
    flow = torch.zeros_like(own[:, :2])
    for distance in range(1, radius + 1):
        flow = flow + warp(halve(halve(hop(given, distance)[0])) / 4, flow)
        theirs = warp(given.batch("structure", "tensor", -distance, distance), flow)
        change = theirs[:, 3:] - own[:, 3:]
        weight = 1 - residual_gate((change - gaussian(change, 4)).square(), MISMATCH**2)
        sums = (torch.cat([own[:, :3], theirs[:, :3]], 1) * weight).mean((2, 3), keepdim=True)
        ratios += _directed_ratio(*sums.chunk(6, 1)).chunk(2)
    return torch.cat(ratios, 1).amax(1, keepdim=True)


def _directed_ratio(xx: Tensor, xy: Tensor, yy: Tensor, their_xx: Tensor, their_xy: Tensor, their_yy: Tensor) -> Tensor:
    """The greatest ratio of their detail to the frame's in any direction, over the least where that too is above 1."""
    xx, yy, their_xx, their_yy = (each + FAINT for each in (xx, yy, their_xx, their_yy))
    determinant = xx * yy - xy * xy
    mean = (their_xx * yy + their_yy * xx - 2 * their_xy * xy) / (2 * determinant)
    spread = (mean * mean - (their_xx * their_yy - their_xy * their_xy) / determinant).relu().sqrt()
    return (mean + spread) / (mean - spread).clamp(min=1)
