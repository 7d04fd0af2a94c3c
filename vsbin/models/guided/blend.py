"""The last step of level 3: warps and mixes two frames at their own size, and gives the new one their grain."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.sampling import fine_detail, gaussian, resize, resize_flow, size_of, warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import PICTURE, SETTING, taps

CELL = 8
# Grain is the least that the two frames differ by, within this many cells each way.
REACH = 4
# As a standard deviation. Fainter grain is not missed, and anything stronger is a failed match.
FAINTEST_GRAIN, STRONGEST_GRAIN = 1 / 255, 12 / 255
# Makes up for what resampling takes from it.
GRAIN_GAIN = 1.15


class Blend(NamedTuple):
    """How to make a new frame from two others. All at the working size or below."""

    to_first: Tensor
    to_second: Tensor
    weights: Tensor  # the second frame's share; each frame's share unwarped; softening
    touch: Tensor  # added to the luma

    def apply(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The new picture, and the two warped ones. Works on planes of any size, so chroma is never resampled."""
        size = size_of(first)
        early = warp(first, resize_flow(self.to_first, size), "bicubic")
        late = warp(second, resize_flow(self.to_second, size), "bicubic")
        share, keep_first, keep_second, soften = resize(self.weights, size).chunk(4, 1)
        blend = early + share * (late - early)
        blend = blend + keep_first * (first - blend) + keep_second * (second - blend) - soften * fine_detail(blend)
        return blend + resize(self.touch, size) if int(first.shape[1]) == 1 else blend, early, late


@step(
    reads=taps("sharp", "luma chroma", 0, 1) + taps("aim", " ".join(Blend._fields)) + taps(SETTING, "time"),
    gives=PICTURE,
)
def between(given: Given) -> Outputs:
    blend = Blend(**{name: given("aim", name) for name in Blend._fields})
    luma, early, late = blend.apply(given("sharp", "luma"), given("sharp", "luma", 1))
    chroma, *_ = blend.apply(given("sharp", "chroma"), given("sharp", "chroma", 1))
    return {"luma": with_grain(luma, early, late, given(SETTING, "time")), "chroma": chroma}


def with_grain(picture: Tensor, early: Tensor, late: Tensor, time: Tensor) -> Tensor:
    """Mixing two frames averages their grain away, and it would flicker. This restores the nearer frame's own."""
    difference = late - early
    noise, detail = _variance(difference) / 2, _variance(early)
    grain = torch.sqrt(-_greatest_nearby(-noise) + 1e-10)
    # A slight mismatch of fine texture is no grain. Grain shows in flat cells too, and is all of their detail.
    is_noise = ((_greatest_nearby(noise / (detail + 1e-7)) - 0.4) * 4).clamp(0, 1)
    is_seen = (grain / FAINTEST_GRAIN - 1).clamp(0, 1) * (2 - grain / STRONGEST_GRAIN).clamp(0, 1)
    amount, limit = resize(gaussian(torch.cat([is_noise * is_seen, grain * 5], 1), 1.0), size_of(picture)).chunk(2, 1)
    residue = early + (time > 0.5).float() * difference - picture
    excess = residue * residue / (limit * limit)
    return picture + GRAIN_GAIN * amount * residue / (1 + excess * excess)


def _variance(image: Tensor) -> Tensor:
    mean = F.avg_pool2d(image, CELL)
    return (F.avg_pool2d(image * image, CELL) - mean * mean).relu()


def _greatest_nearby(cells: Tensor) -> Tensor:
    return F.max_pool2d(F.pad(cells, (REACH,) * 4, mode="replicate"), 2 * REACH + 1, 1)
