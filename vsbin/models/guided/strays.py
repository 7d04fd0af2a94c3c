"""Finds small things that outrun their own size, which a coarse-to-fine search loses."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.sampling import broadly, gaussian, halve, resize, sample_along, size_of

# In quarter-size pixels, each way from the middle frame: 32 pixels a frame.
REACH = 4
SHIFTS = range(-REACH, REACH + 1)
TEMPERATURE = 0.006


def stray_motion(first: Tensor, second: Tensor, motion: Tensor) -> tuple[Tensor, Tensor]:
    """The motion, with that of a stray where one passes halfway, and how strong its match is. All at half size.

    With the rest aligned, a stray stands out in one frame and again in the other, as far to the opposite side.
    """
    early, late = halve(sample_along(first, motion, [-0.5])), halve(sample_along(second, motion, [0.5]))
    both = torch.cat([early, late], 1)
    contrast, unexplained = both - broadly(both), (early - late).abs()
    alone = gaussian(torch.maximum(torch.minimum(contrast, unexplained), -unexplained), 0.8)
    before, after = _shifted(alone[:, :1], SHIFTS[::-1]), _shifted(alone[:, 1:], SHIFTS)
    # The lesser of the two where their signs agree, less their difference.
    match = (before + after).abs() / 2 - (before - after).abs()
    best = match.amax(1, keepdim=True).relu()
    shifts = motion.new_tensor([[x for _ in SHIFTS for x in SHIFTS], [y for y in SHIFTS for _ in SHIFTS]])
    shift = F.conv2d(torch.softmax(match / (TEMPERATURE + 0.08 * best), 1), shifts.view(2, -1, 1, 1) * 4)
    # The whole of the thing moves as its best match does.
    weight = best**4 + 1e-9
    pooled = gaussian(torch.cat([shift * weight, weight], 1), 1.0)
    found = resize(torch.cat([pooled[:, :2] / pooled[:, 2:], pooled[:, 2:].sqrt().sqrt()], 1), size_of(motion))
    return motion + found[:, :2], found[:, 2:]


def _shifted(image: Tensor, shifts: range) -> Tensor:
    """The image as seen at every pair of shifts, as channels."""
    height, width = size_of(image)
    padded = F.pad(image, (REACH,) * 4)
    across = torch.cat([padded[..., REACH + x : REACH + x + width] for x in shifts], 1)
    return torch.cat([across[..., REACH + y : REACH + y + height, :] for y in shifts], 1)
