"""Measures a still, white, see-through overlay, such as a channel's logo, by the picture that passes under it.

In terms of depth, the logarithm of a pixel's distance from white, such a veil only adds. So following the picture for
one frame tells how much thicker the veil is here than there, and a chain of such steps leads to a clear place.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from vsbin.models.flow import overexposure, rematch
from vsbin.models.guided.both import Both
from vsbin.models.guided.glare import dimmed
from vsbin.models.sampling import gaussian, halve, resize, resize_flow, size_of, warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SETTING, SMALL, taps

# A little above white, so that no pixel is infinitely near it.
WHITE, NEAREST = 1.03, 0.03
LINKS = 5
# Too little of the picture shows through a thicker veil.
THICKEST = 2
# Taken off at each link, or noise would add up to a veil.
NOISE = 0.01
# The likeness of two frames' measures at which sureness starts to rise, and is whole. Faint ones count for less.
SURE, FAINT = (0.7, 0.95), 0.02
# Where sureness fills no more than this share of any small area, there is no veil worth the time.
SPECK = 0.6
# Two unveiled frames that still differ by this much are half believed.
MISMATCH = 0.04

READS = taps(SMALL, "luma", -1, 0, 1, 2) + taps("residue", "flows", 0, 1)


@step(reads=READS, gives=("sureness", "is_seen"))
def veil(given: Given) -> Outputs:
    """Where there may be one, from 0 to 1, at half size. It is alike in both frames, as noise and motion are not."""
    depths, flows = _seen(given, _exposure(given))
    first, second = _excesses(depths, flows)
    terms = torch.cat([each.sum(1, keepdim=True) for each in (2 * first * second, first * first + second * second)], 1)
    shared, energy = gaussian(halve(terms), 2).chunk(2, 1)
    sureness = ((shared / (energy + FAINT) - SURE[0]) / (SURE[1] - SURE[0])).clamp(0, 1)
    is_seen = ((gaussian(sureness, 4).amax((2, 3), keepdim=True) - SPECK) * 5).clamp(0, 1)
    return {"sureness": sureness * is_seen, "is_seen": is_seen}


@step(
    reads=READS + taps("veil", "sureness") + taps("small_sharp", "luma", 0, 1) + taps(SETTING, "time"),
    gives=("luma", "sureness"),
)
def unveil(given: Given) -> Outputs:
    """The new frame, made behind the veil; and the sureness that is left where the two frames match there."""
    return dimmed(_unveiled, given, _exposure(given))


def _exposure(given: Given) -> Tensor:
    return overexposure(given(SMALL, "luma"), given(SMALL, "luma", 1))


def _unveiled(given: Given) -> Outputs:
    (depths, flows), time = _seen(given, 1), given(SETTING, "time")
    motion = (flows[0][1] - flows[1][0]) / 2
    # The veil has dragged the flow toward rest, so each is measured again in the light of the other.
    for _ in range(2):
        thickness = _thickness(depths, flows)
        bare, before = Both(depths[0] - thickness, depths[1] - thickness), motion
        for _ in range(2):
            motion = motion + resize_flow(rematch(*bare.moved([-motion / 2, motion / 2]), 4, 2e-5), size_of(motion))
        flows = [(past - (motion - before), future + (motion - before)) for past, future in flows]
    through = torch.exp(-thickness)
    lumas = Both(*((WHITE - given("small_sharp", "luma", n)) / through for n in (0, 1)))
    moved = lumas.moved([-motion * time, motion * (1 - time)], "bicubic")
    mismatch = gaussian(halve((moved.gap * through).square()), 2)
    sureness = given("veil", "sureness") / (1 + (mismatch / MISMATCH**2).square())
    return {"luma": WHITE - moved.mixed(time) * through, "sureness": sureness}


def _seen(given: Given, exposure: Tensor | float) -> tuple[Mapping[int, Tensor], Sequence[Sequence[Tensor]]]:
    """Four frames' depths, and the middle two's ways into the past and into the future."""
    depths = {n: -torch.log((WHITE - given(SMALL, "luma", n) / exposure).clamp(min=NEAREST)) for n in (-1, 0, 1, 2)}
    return depths, [resize(given("residue", "flows", n) * 8, size_of(depths[n])).chunk(2, 1) for n in (0, 1)]


def _excesses(depths: Mapping[int, Tensor], flows: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    """How much deeper each frame is than the same spot of the picture was, and will be."""
    return [
        depths[n] - torch.cat([warp(depths[n - 1], past), warp(depths[n + 1], future)], 1)
        for n, (past, future) in enumerate(flows)
    ]


def _thickness(depths: Mapping[int, Tensor], flows: Sequence[Sequence[Tensor]]) -> Tensor:
    def chained(excess: Tensor, first_flow: Tensor, second_flow: Tensor) -> Tensor:
        thickness = excess.relu()
        for _ in range(LINKS - 1):
            thickness = (excess + warp(thickness, (first_flow + second_flow) / 2)).relu()
        return thickness

    first, second = _excesses(depths, flows)
    by_past, by_future = map(chained, ((first + second) / 2 - NOISE).chunk(2, 1), *flows)
    return ((by_past + by_future) / 2).clamp(max=THICKEST)
