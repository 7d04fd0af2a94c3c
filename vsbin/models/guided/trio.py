"""What the judges of the camera read: a frame, its neighbours, and the motion between them."""

import torch

from vsbin.models.flow import overexposure
from vsbin.models.guided.motion import frame_flows
from vsbin.models.steps import Given
from vsbin.stream.plan import SMALL, taps


class Trio:
    """Its flows and its path of the blur have half the pictures' size."""

    READS = taps(SMALL, "luma", -1, 0, 1) + taps("flow", "flows apart", -1, 0) + taps("shutter", "shutter")

    def __init__(self, given: Given) -> None:
        exposure = overexposure(given(SMALL, "luma"), given(SMALL, "luma"))
        previous, self.luma, following = (given(SMALL, "luma", offset) / exposure for offset in (-1, 0, 1))
        backward, forward = given("flow", "flows", -1)[:, 2:], given("flow", "flows")[:, :2]
        # Each with the flow that leads to it.
        self.neighbours = (previous, backward), (following, forward)
        self.shutter, aparts = given("shutter", "shutter"), (given("flow", "apart", -1), given("flow", "apart"))
        self.path = torch.add(*frame_flows(-backward, forward, *aparts)) * (self.shutter / 2)
