"""Something of the frame before a new one, and the same of the frame after it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from torch import Tensor

from vsbin.models.operators.sampling import resize_flow, warp
from vsbin.models.steps import Given


class Pair(NamedTuple):
    early: Tensor
    late: Tensor

    @classmethod
    def read(cls, given: Given, step: str, output: str) -> Self:
        return cls(given(step, output), given(step, output, 1))

    @classmethod
    def along(cls, flow: Tensor, time: Tensor) -> Self:
        """The flows from the frame at `time` to the two frames, if the motion between them is even."""
        return cls(flow * -time, flow * (1 - time))

    @property
    def gap(self) -> Tensor:
        return self.late - self.early

    def detached(self) -> Self:
        return type(self)(self.early.detach(), self.late.detach())

    def resized_flows(self, size: tuple[int, int]) -> Self:
        return type(self)(resize_flow(self.early, size), resize_flow(self.late, size))

    def warped(self, flows: Sequence[Tensor], mode: str = "bilinear") -> Self:
        return type(self)(*(warp(picture, flow, mode) for picture, flow in zip(self, flows, strict=True)))

    def mixed(self, mask: Tensor) -> Tensor:
        """`mask` is the late one's share."""
        return self.early.lerp(self.late, mask)

    def nearer(self, time: Tensor) -> Tensor:
        return self.mixed((time > 0.5).float())
