"""What level 3 gives: how to make a new frame from two others."""

from typing import NamedTuple

from torch import Tensor

from vsbin.models.guided.level3.pair import Pair
from vsbin.models.operators.sampling import fine_detail, resize, size_of


class Blend(NamedTuple):
    """All at the working size or below."""

    to_first: Tensor
    to_second: Tensor
    masks: Tensor  # the second frame's share; each frame's share unwarped; softening
    luma_residual: Tensor
    chroma_residual: Tensor
    layered: Tensor  # 1 in areas with an opaque second layer, which the residual draws though the flows miss it

    @property
    def flows(self) -> Pair:
        return Pair(self.to_first, self.to_second)

    def apply(self, sources: Pair) -> tuple[Tensor, Pair]:
        """The new picture, and the two warped ones. Works on planes of any size, so chroma is never resampled."""
        (first, second), size = sources, size_of(sources.early)
        warped = sources.warped(self.flows.resized_flows(size), "bicubic")
        mask, keep_first, keep_second, soften = resize(self.masks, size).chunk(4, 1)
        mixed = warped.mixed(mask)
        picture = mixed.lerp(first, keep_first).addcmul(keep_second, second - mixed) - soften * fine_detail(mixed)
        return picture + resize(self.luma_residual if int(first.shape[1]) == 1 else self.chroma_residual, size), warped
