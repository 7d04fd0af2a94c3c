"""What level 2 reads of a frame and its neighbours, at half size."""

import torch
from torch import Tensor

from vsbin.models.guided.motion import Pair, frame_flows
from vsbin.models.sampling import halve, length, resize_flow, sample_along, size_of, warp
from vsbin.models.steps import Given
from vsbin.models.unet import compress_length
from vsbin.stream.plan import SMALL, taps


class Surroundings:
    TEMPORAL_CANDIDATES = 8
    CONTEXT = 4
    READS = taps(SMALL, "luma", -1, 0, 1) + taps("shutter", "shutter") + Pair.reads(-1, 0)

    def __init__(self, given: Given) -> None:
        self.previous, self.luma, self.following = (halve(given(SMALL, "luma", offset)) for offset in (-1, 0, 1))
        self.before, self.after = before, after = Pair.at(given, -1), Pair.at(given, 0)
        self.shutter = given("shutter", "shutter")
        self.backward, self.forward = before.flows[:, 2:], after.flows[:, :2]
        self.incoming, self.outgoing = frame_flows(-self.backward, self.forward, before.apart, after.apart)
        self.velocity, self.acceleration = (self.incoming + self.outgoing) / 2, self.outgoing - self.incoming
        # A closed shutter gives the frame back exactly, whatever the weights are.
        self.strength = (self.shutter * 4).clamp(max=1)

    def aligned(self, previous: Tensor, luma: Tensor, following: Tensor) -> Tensor:
        """Both neighbours warped onto the frame, less the frame. The three may be of any size."""
        backward, forward = (resize_flow(flow, size_of(luma)) for flow in (self.backward, self.forward))
        return torch.cat([warp(previous, backward), warp(following, forward)], 1) - luma

    def temporal_candidates(self) -> Tensor:
        """Both neighbours aligned, then as they are; both middle frames; and the frame moved by its acceleration."""
        aligned = self.aligned(self.previous, self.luma, self.following)
        moved = sample_along(self.luma, self.acceleration, (-0.25, 0.25))
        others = [self.previous, self.following, self.before.middle, self.after.middle]
        return torch.cat([aligned, torch.cat([*others, moved], 1) - self.luma], 1)

    def context(self, path: Tensor) -> list[Tensor]:
        lengths = torch.cat([2 * length(path), 4 * length(self.acceleration)], 1)
        return [compress_length(lengths), self.shutter.expand_as(self.luma), self.luma - 0.5]
