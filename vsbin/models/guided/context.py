"""A frame, its two neighbours and the motion between them."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from vsbin.models.operators.gain import excess_gain
from vsbin.models.operators.sampling import halve
from vsbin.models.steps import Given
from vsbin.stream.plan import SMALL, taps


class Frames(NamedTuple):
    """One plane of three frames in a row."""

    previous: Tensor
    current: Tensor
    following: Tensor

    @property
    def neighbours(self) -> Tensor:
        """As a batch: all the earlier ones, then all the later ones."""
        return torch.cat([self.previous, self.following])


class FrameMotion:
    """All at half the working size, in its pixels a frame."""

    READS = taps("flow", "flows valid", -1, 0)

    def __init__(self, given: Given) -> None:
        self.has_previous, self.has_following = given("flow", "valid", -1), given("flow", "valid")
        # The flows that lead to the two neighbours.
        self.backward, self.forward = given("flow", "flows", -1)[:, 2:], given("flow", "flows")[:, :2]
        self.incoming, self.outgoing = self.filled(-self.backward, self.forward)
        self.velocity, self.acceleration = self.incoming.lerp(self.outgoing, 0.5), self.outgoing - self.incoming

    def filled(self, before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
        """A motion into the frame and one out of it. At the end of a shot, one stands in for the other."""
        before = (after * self.has_following).lerp(before, self.has_previous)
        return before, before.lerp(after, self.has_following)


class FrameContext(FrameMotion):
    READS = FrameMotion.READS + taps(SMALL, "luma", -1, 0, 1) + taps("shutter", "shutter")

    def __init__(self, given: Given) -> None:
        super().__init__(given)
        self.luma = Frames(*(given(SMALL, "luma", offset) for offset in (-1, 0, 1)))
        self.shutter = given("shutter", "shutter")

    @cached_property
    def half(self) -> Frames:
        """The lumas at half size."""
        return Frames(*map(halve, self.luma))

    @cached_property
    def path(self) -> Tensor:
        """How far each pixel moved during the exposure, if it moved evenly."""
        return self.velocity * self.shutter

    @cached_property
    def strength(self) -> Tensor:
        """Scales the deconvolution, so that a closed shutter gives the frame back exactly, whatever the weights are."""
        return (self.shutter * 4).clamp(max=1)


def frame_gain(given: Given) -> Tensor:
    return excess_gain(given(SMALL, "luma"), given(SMALL, "luma"))
