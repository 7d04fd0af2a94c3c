"""Blurs a picture along the motion of its two layers."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from vsbin.models.exposure.layers import Layers
from vsbin.models.exposure.light import Curve
from vsbin.models.operators.sampling import halve, length, resize, resize_flow, size_of, warp

# A smear has at least this many samples for each pixel of the frame's longer side. That leaves no gaps in a piece of an
# exposure while things cross a quarter of the frame from one source to the next.
SAMPLES_A_PIXEL = 1 / 24
# These give 27 samples. What is finer than the working size is too faint, once spread that thin, to show the gaps.
LEAST_PASSES = 3


def exposed(pictures: Sequence[Tensor], layers: Layers, time: Tensor, span: Tensor, to_light: Curve) -> Tensor:
    """The light of the first picture, over `span` of the time between the other two, which are its sources.

    The layers are blurred at the working size. The detail of a larger picture follows the back layer at its own size.
    """
    size = size_of(pictures[0])
    small_size = min(size, size_of(layers.mask))
    light, (mask, lateness, front, back) = to_light(pictures[0]), layers.resized(small_size)
    small, early, late = (_shrunk(each, small_size) for each in (light, *pictures[1:]))
    hidden = to_light(warp(early, back * -time).lerp(warp(late, back * (1 - time)), lateness))
    passes = max(math.ceil(math.log(max(small_size) * SAMPLES_A_PIXEL, 3)), LEAST_PASSES)
    behind = smeared(small.lerp(hidden, mask), back * span, passes)
    before = smeared(torch.cat([small * mask, mask], 1), front * span, passes)
    uncovered = 1 - before[:, -1:]
    blurred = before[:, :-1] + uncovered * behind
    if small_size == size:
        return blurred
    # A front layer keeps its own detail for as long as it moves by less than a pixel.
    stays = mask * (1.001 - length(front * span) * (size[0] / small_size[0] / 2)).clamp(0, 1)
    mask, stays, uncovered = resize(torch.cat([mask, stays, uncovered], 1), size).chunk(3, 1)
    detail = light - resize(small, size)
    moved = smeared(detail * (1 - mask), resize_flow(back * span, size), LEAST_PASSES)
    return resize(blurred, size) + detail * stays + moved * uncovered


def _shrunk(planes: Tensor, size: tuple[int, int]) -> Tensor:
    while size_of(planes)[0] >= 2 * size[0] and size_of(planes)[1] >= 2 * size[1]:
        planes = halve(planes)
    return resize(planes, size)


def smeared(planes: Tensor, path: Tensor, passes: int) -> Tensor:
    """The mean along a straight path through each pixel. Each pass averages three samples, a third as far apart."""
    for _ in range(passes):
        path = path / 3
        # A sample between pixels is a blur in itself, so a step of under a third of a pixel is shortened.
        step = path * (3 * path.abs()).clamp(max=1)
        planes = (planes + warp(planes, -step) + warp(planes, step)) / 3
    return planes
