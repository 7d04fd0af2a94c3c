"""Gives a new frame the grain of the frames that it is made from."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.guided.level3.pair import Pair
from vsbin.models.operators.gates import ramp
from vsbin.models.operators.sampling import gaussian, resize, shifted, size_of

CELL = 8
# Grain is the least that the two frames differ by, within this many cells each way.
REACH = 4
# As a standard deviation. Fainter grain is not missed, and anything stronger is a failed match.
FAINTEST_GRAIN, STRONGEST_GRAIN = 1 / 255, 12 / 255
# Makes up for what resampling takes from it.
GRAIN_GAIN = 1.2


def with_grain(picture: Tensor, warped: Pair, time: Tensor) -> Tensor:
    """Mixing two frames averages their grain away, and it would flicker. This restores the nearer frame's own."""
    noise, detail = _variance(warped.gap) / 2, _variance(warped.early)
    grain = torch.sqrt(-_greatest_nearby(-noise) + 1e-10)
    # A slight mismatch of fine texture is no grain. Grain shows in flat cells too, and is all of their detail.
    is_noise = ramp(_greatest_nearby(noise / (detail + 1e-7)), 0.4, 0.65)
    is_seen = ramp(grain / FAINTEST_GRAIN, 1, 2) * ramp(grain / STRONGEST_GRAIN, 2, 1)
    amount, limit = resize(gaussian(torch.cat([is_noise * is_seen, grain * 5], 1), 1.0), size_of(picture)).chunk(2, 1)
    residual = warped.nearer(time) - picture
    excess = residual * residual / (limit * limit)
    return picture + GRAIN_GAIN * amount * residual / (1 + excess * excess)


def _variance(image: Tensor) -> Tensor:
    mean = F.avg_pool2d(image, CELL)
    return (F.avg_pool2d(image * image, CELL) - mean * mean).relu()


def _greatest_nearby(cells: Tensor) -> Tensor:
    steps = range(-REACH, REACH + 1)
    across = shifted(cells, [(x, 0) for x in steps]).amax(1, keepdim=True)
    return shifted(across, [(0, y) for y in steps]).amax(1, keepdim=True)
