"""Measures a still, white, see-through overlay, such as a channel's logo, by the picture that passes under it.

In terms of depth, the logarithm of a pixel's distance from white, such a veil only adds. So following the picture for
one frame tells how much thicker the veil is here than there, and a chain of such steps leads to a clear place.
"""

import torch
from torch import Tensor

from vsbin.models.flow import overexposure
from vsbin.models.sampling import resize, size_of, warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# A little above white, so that no pixel is infinitely near it.
WHITE, NEAREST = 1.03, 0.03
LINKS = 5
# Too little of the picture shows through a thicker veil.
THICKEST = 2
# Taken off at each link, or noise would add up to a veil.
NOISE = 0.01


@step(reads=taps(SMALL, "luma", -1, 0, 1, 2) + taps("residue", "flows", 0, 1), gives=("thickness",))
def veil(given: Given) -> Outputs:
    """Two measures: by the picture's past, and by its future."""
    exposure = overexposure(given(SMALL, "luma"), given(SMALL, "luma", 1))
    depths = {n: -torch.log((WHITE - given(SMALL, "luma", n) / exposure).clamp(min=NEAREST)) for n in (-1, 0, 1, 2)}
    first, second = (resize(given("residue", "flows", n) * 8, size_of(depths[0])).chunk(2, 1) for n in (0, 1))

    def measured(way: int, from_first: Tensor, from_second: Tensor) -> Tensor:
        there = warp(depths[way], from_first) + warp(depths[1 + way], from_second)
        excess, flow = (depths[0] + depths[1] - there) / 2 - NOISE, (from_first + from_second) / 2
        thickness = excess.relu()
        for _ in range(LINKS - 1):
            thickness = (excess + warp(thickness, flow)).relu()
        return thickness.clamp(max=THICKEST)

    return {"thickness": torch.cat([measured(*each) for each in zip((-1, 1), first, second, strict=True)], 1)}
