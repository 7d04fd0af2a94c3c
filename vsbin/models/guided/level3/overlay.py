"""Overlay matting: measures a still, white, translucent overlay, such as a channel's logo. It has no weights.

It works on density, the negative logarithm of a pixel's distance from white, to which such an overlay only adds. So
following the picture for one frame tells how much denser the overlay is here than there, and a chain of such steps
leads to a place with no overlay.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from vsbin.models.flow.lucas_kanade import residual_flow
from vsbin.models.guided.level3.pair import Pair
from vsbin.models.operators.gain import excess_gain, normalised
from vsbin.models.operators.gates import ramp
from vsbin.models.operators.sampling import gaussian, halve, resize, resize_flow, size_of, warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SETTING, SMALL, taps

# A little above white, so that no pixel is infinitely near it.
WHITE, NEAREST = 1.03, 0.03
LINKS = 5
# Too little of the picture shows through a denser overlay.
DENSEST = 2
# Taken off at each link, or noise would add up to an overlay.
NOISE = 0.01
# The likeness of two frames' measures at which confidence starts to rise, and is whole. Faint ones count for less.
LIKENESS, FAINT = (0.7, 0.95), 0.02
# Where confidence fills no more than this share of any small area, there is no overlay worth the time.
SPECK = 0.6
# Two frames that still differ by this much without the overlay are half believed.
MISMATCH = 0.04

READS = taps(SMALL, "luma", -1, 0, 1, 2) + taps("motion_residual", "flows", 0, 1)


@step(reads=READS, gives=("confidence", "is_seen"))
def overlay_detection(given: Given) -> Outputs:
    """Where there may be one, from 0 to 1, at half size. It is alike in both frames, as noise and motion are not."""
    first, second = _excesses(*_densities(given, _gain(given)))
    terms = torch.cat([each.sum(1, keepdim=True) for each in (2 * first * second, first * first + second * second)], 1)
    shared, energy = gaussian(halve(terms), 2).chunk(2, 1)
    confidence = ramp(shared / (energy + FAINT), *LIKENESS)
    is_seen = ramp(gaussian(confidence, 4).amax((2, 3), keepdim=True), SPECK, SPECK + 0.2)
    return {"confidence": confidence * is_seen, "is_seen": is_seen}


@step(
    reads=READS + taps("overlay_detection", "confidence") + taps("small_sharp", "luma", 0, 1) + taps(SETTING, "time"),
    gives=("luma", "confidence"),
)
def overlay_matting(given: Given) -> Outputs:
    """The new frame, made behind the overlay; and the confidence that is left where the two frames match there."""
    return normalised(_matted, given, _gain(given))


def _gain(given: Given) -> Tensor:
    return excess_gain(*Pair.read(given, SMALL, "luma"))


def _matted(given: Given) -> Outputs:
    (densities, flows), time = _densities(given, 1), given(SETTING, "time")
    flow = (flows[0][1] - flows[1][0]) / 2
    # The overlay has dragged the flow toward rest, so each is measured again with the other's help.
    for _ in range(2):
        overlay = _overlay_density(densities, flows)
        bare, before = Pair(densities[0] - overlay, densities[1] - overlay), flow
        for _ in range(2):
            flow = flow + resize_flow(residual_flow(*bare.warped([-flow / 2, flow / 2]), 4, 2e-5), size_of(flow))
        flows = [(past - (flow - before), future + (flow - before)) for past, future in flows]
    transmission = torch.exp(-overlay)
    behind = Pair(*((WHITE - luma) / transmission for luma in Pair.read(given, "small_sharp", "luma")))
    warped = behind.warped(Pair.along(flow, time), "bicubic")
    mismatch = gaussian(halve((warped.gap * transmission).square()), 2)
    confidence = given("overlay_detection", "confidence") / (1 + (mismatch / MISMATCH**2).square())
    return {"luma": WHITE - warped.mixed(time) * transmission, "confidence": confidence}


def _densities(given: Given, gain: Tensor | float) -> tuple[Mapping[int, Tensor], Sequence[Sequence[Tensor]]]:
    """Of four frames, and the middle two's flows into the past and into the future."""
    densities = {n: -torch.log((WHITE - given(SMALL, "luma", n) / gain).clamp(min=NEAREST)) for n in (-1, 0, 1, 2)}
    flows = Pair.read(given, "motion_residual", "flows")
    return densities, [resize(each * 8, size_of(densities[0])).chunk(2, 1) for each in flows]


def _excesses(densities: Mapping[int, Tensor], flows: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    """How much denser each frame is than the same spot of the picture was, and will be."""
    return [
        densities[n] - torch.cat([warp(densities[n - 1], past), warp(densities[n + 1], future)], 1)
        for n, (past, future) in enumerate(flows)
    ]


def _overlay_density(densities: Mapping[int, Tensor], flows: Sequence[Sequence[Tensor]]) -> Tensor:
    def chained(excess: Tensor, first_flow: Tensor, second_flow: Tensor) -> Tensor:
        density = excess.relu()
        for _ in range(LINKS - 1):
            density = (excess + warp(density, (first_flow + second_flow) / 2)).relu()
        return density

    first, second = _excesses(densities, flows)
    by_past, by_future = map(chained, ((first + second) / 2 - NOISE).chunk(2, 1), *flows)
    return ((by_past + by_future) / 2).clamp(max=DENSEST)
