"""Measures a still, white, see-through overlay, such as a channel's logo, by the picture that passes under it.

In terms of depth, the logarithm of a pixel's distance from white, such a veil only adds. So following the picture for
one frame tells how much thicker the veil is here than there, and a chain of such steps leads to a clear place.
"""

import torch
from torch import Tensor

from vsbin.models.flow import overexposure
from vsbin.models.sampling import gaussian, halve, resize, size_of, warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# A little above white, so that no pixel is infinitely near it.
WHITE, NEAREST = 1.03, 0.03
LINKS = 5
# Too little of the picture shows through a thicker veil.
THICKEST = 2
# Taken off at each link, or noise would add up to a veil.
NOISE = 0.01
# The likeness of two frames' measures at which sureness starts to rise, and is whole. Faint ones count for less.
SURE, FAINT = (0.7, 0.95), 0.02


@step(reads=taps(SMALL, "luma", -1, 0, 1, 2) + taps("residue", "flows", 0, 1), gives=("thickness", "sureness"))
def veil(given: Given) -> Outputs:
    """`sureness` is at half size, from 0 to 1."""
    exposure = overexposure(given(SMALL, "luma"), given(SMALL, "luma", 1))
    depths = {n: -torch.log((WHITE - given(SMALL, "luma", n) / exposure).clamp(min=NEAREST)) for n in (-1, 0, 1, 2)}
    # Of both frames: the ways into the past and into the future, and how much deeper the frame is than there.
    flows = [resize(given("residue", "flows", n) * 8, size_of(depths[n])).chunk(2, 1) for n in (0, 1)]
    first, second = (
        depths[n] - torch.cat([warp(depths[n - 1], flows[n][0]), warp(depths[n + 1], flows[n][1])], 1) for n in (0, 1)
    )
    past, future = map(_chained, ((first + second) / 2).chunk(2, 1), *flows)
    # A veil is the same in both frames, where noise and things that move are not.
    terms = torch.cat([each.sum(1, keepdim=True) for each in (2 * first * second, first * first + second * second)], 1)
    shared, energy = gaussian(halve(terms), 2).chunk(2, 1)
    sureness = (shared / (energy + FAINT) - SURE[0]) / (SURE[1] - SURE[0])
    return {"thickness": ((past + future) / 2).clamp(max=THICKEST), "sureness": sureness.clamp(0, 1)}


def _chained(excess: Tensor, first_flow: Tensor, second_flow: Tensor) -> Tensor:
    flow, thickness = (first_flow + second_flow) / 2, (excess - NOISE).relu()
    for _ in range(LINKS - 1):
        thickness = (excess - NOISE + warp(thickness, flow)).relu()
    return thickness
