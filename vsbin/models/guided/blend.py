"""The last step of level 3: warps and mixes two frames at their own size."""

from typing import NamedTuple

import torch
from torch import Tensor

from vsbin.models.guided.both import Both
from vsbin.models.guided.grain import with_grain
from vsbin.models.guided.lost import lost_share
from vsbin.models.sampling import fine_detail, resize, resize_flow, size_of
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import PICTURE, SETTING, taps


class Blend(NamedTuple):
    """How to make a new frame from two others. All at the working size or below."""

    to_first: Tensor
    to_second: Tensor
    weights: Tensor  # the second frame's share; each frame's share unwarped; softening
    touch: Tensor  # added to the luma
    tint: Tensor  # added to the chroma

    def apply(self, sources: Both) -> tuple[Tensor, Both]:
        """The new picture, and the two warped ones. Works on planes of any size, so chroma is never resampled."""
        (first, second), size = sources, size_of(sources.early)
        warped = sources.moved([resize_flow(way, size) for way in (self.to_first, self.to_second)], "bicubic")
        share, keep_first, keep_second, soften = resize(self.weights, size).chunk(4, 1)
        blend = warped.mixed(share)
        blend = blend + keep_first * (first - blend) + keep_second * (second - blend) - soften * fine_detail(blend)
        return blend + resize(self.touch if int(first.shape[1]) == 1 else self.tint, size), warped


@step(
    reads=taps("sharp", "luma chroma", 0, 1)
    + taps("aim", " ".join(Blend._fields))
    + taps("flow", "flows")
    + taps(SETTING, "time"),
    gives=PICTURE,
)
def between(given: Given) -> Outputs:
    blend, time = Blend(**{name: given("aim", name) for name in Blend._fields}), given(SETTING, "time")
    lumas, chromas = (Both(given("sharp", plane), given("sharp", plane, 1)) for plane in PICTURE)
    (luma, warped), (chroma, _) = blend.apply(lumas), blend.apply(chromas)
    lost = lost_share(lumas.gap, warped.gap, given("flow", "flows"))

    def or_nearer(picture: Tensor, sources: Both) -> Tensor:
        return torch.lerp(picture, sources.nearer(time), resize(lost, size_of(picture)))

    return {"luma": or_nearer(with_grain(luma, warped, time), lumas), "chroma": or_nearer(chroma, chromas)}
