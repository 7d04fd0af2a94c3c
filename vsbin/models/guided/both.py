"""Something of the frame before a new one, and the same of the frame after it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from torch import Tensor

from vsbin.models.sampling import warp


class Both(NamedTuple):
    early: Tensor
    late: Tensor

    @property
    def gap(self) -> Tensor:
        return self.late - self.early

    def moved(self, ways: Sequence[Tensor], mode: str = "bilinear") -> Self:
        return type(self)(*(warp(picture, way, mode) for picture, way in zip(self, ways, strict=True)))

    def mixed(self, share: Tensor) -> Tensor:
        return self.early + share * self.gap

    def nearer(self, time: Tensor) -> Tensor:
        return self.mixed((time > 0.5).float())
