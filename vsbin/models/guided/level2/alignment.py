"""Aligns the deblurred neighbours with a frame, and gathers what the fusion judges them by.

Batches hold all the earlier neighbours, then all the later ones.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from vsbin.models.flow.chain import hop, twice
from vsbin.models.flow.lucas_kanade import refined
from vsbin.models.guided.level2.neighbours import roughly_blurred
from vsbin.models.operators.gates import neighbour_gate
from vsbin.models.operators.sampling import (
    fine_detail,
    gaussian,
    gradient,
    halve,
    length,
    resize,
    resize_flow,
    size_of,
    warp,
)
from vsbin.models.operators.unet import compress, compress_length
from vsbin.models.steps import Given
from vsbin.stream.plan import SMALL

CUES, DETAILS = 16, 4
# Parts the low frequencies from the rest, at half size.
LOW_SIGMA = 2
# Lucas-Kanade takes out the errors that add up along a chain of flows. Its window is wide, since a flow that is free
# to bend makes a sharp neighbour look like the blurry frame.
ITERATIONS, WINDOW_HALVINGS = 2, 2
# The mismatch at which a neighbour's prior weight falls to a quarter.
MISMATCH = 0.008


class Aligned(NamedTuple):
    """A neighbour less the frame: 0 where nothing moves, and where the shot has no such neighbour."""

    luma: Tensor
    # At half size. `details` are filtered copies of `luma`, which let the fusion take some frequencies and not others.
    details: Tensor
    chroma: Tensor
    cues: Tensor
    # At a quarter of the size: the logarithm of the weight that it has with no training, beside the frame's own.
    prior: Tensor


def aligned_neighbours(given: Given, radius: int) -> list[Aligned]:
    """Nearest first."""
    luma, path = twice(given("deconvolved", "luma")), twice(given("kernel", "path"))
    half, size = halve(luma), size_of(path)
    chroma, slopes = twice(resize(given("deconvolved", "chroma"), size)), gradient(gaussian(half, 1.0))
    # What is left of the blurry frame once the frame's own estimate is blurred again.
    unexplained = roughly_blurred(half, path) - twice(halve(given(SMALL, "luma")))
    own = torch.cat([fine_detail(half), halve(fine_detail(luma).abs()), _along(slopes, path), unexplained], 1)

    found, flow = [], torch.zeros_like(path)
    valid: Tensor | float = 1.0
    for distance in range(1, radius + 1):
        theirs, their_chroma, their_path = (
            given.batch(step, output, -distance, distance)
            for step, output in (("deconvolved", "luma"), ("deconvolved", "chroma"), ("kernel", "path"))
        )
        step, is_in_shot = hop(given, distance)
        flow, valid = flow + warp(step, flow), is_in_shot * valid
        for _ in range(ITERATIONS):
            flow = refined(half, halve(theirs), flow, WINDOW_HALVINGS)
        gate = valid * neighbour_gate(flow)

        warped = warp(theirs, resize_flow(flow, size_of(luma)), "bicubic")
        their_chroma, their_path = warp(torch.cat([resize(their_chroma, size), their_path], 1), flow).chunk(2, 1)
        full, colour = (warped - luma) * resize(gate, size_of(luma)), (their_chroma - chroma) * gate
        change = halve(full)
        # However much sharper it is, a neighbour that matches differs little once it has the frame's blur.
        unmatched = roughly_blurred(change, path)
        details = torch.cat([change, unmatched, roughly_blurred(change, their_path), gaussian(change, LOW_SIGMA)], 1)
        pictures = [
            own,
            details,
            halve(torch.cat([full.abs(), fine_detail(warped).abs()], 1)),
            length(colour) * 2,
            fine_detail(half + change),
            _along(slopes, their_path),
        ]
        lengths = length(torch.cat([path, their_path], 1))
        cues = torch.cat([compress(torch.cat(pictures, 1), 60), compress_length(lengths), gate], 1)
        found.append(Aligned(full, details, colour, cues, _prior(unmatched, lengths, gate)))
    return found


def _prior(unmatched: Tensor, lengths: Tensor, gate: Tensor) -> Tensor:
    """A neighbour counts where it matches, and the more the shorter its blur is beside the frame's."""
    own, theirs = halve(lengths).chunk(2, 1)
    mismatch = 1 + gaussian(halve(unmatched.square()), 1.5) / MISMATCH**2
    return 2 * torch.log(own / (theirs + 1) / mismatch * halve(gate) + 1e-2)


def _along(slopes: Tensor, path: Tensor) -> Tensor:
    """How much the picture changes along a blur, and so how much that blur harms it."""
    return (slopes * path).sum(1, keepdim=True).abs() / 4
