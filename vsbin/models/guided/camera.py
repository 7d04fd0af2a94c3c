"""Judges how a frame was made. Level 2 cannot tell from any one spot, and would otherwise have to hedge.

The less that noise and compression have done, the finer the detail that can be brought back. And a camera blurs light,
so bright things spread over dark ones, where a mean of coded values, as in blended frames, favours neither.
"""

from functools import reduce
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from vsbin.models.flow import overexposure
from vsbin.models.guided.kinks import KinkReader, kinks
from vsbin.models.guided.motion import frame_flows
from vsbin.models.sampling import fine_detail, length, resize_flow, sample_along, size_of, warp
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.models.unet import UNet, compress, compress_length
from vsbin.stream.plan import SMALL, taps

JUDGED = taps("camera", "camera", -1, 0, 1)
CAMERA_CUES = 2
# The frames whose kinks are added up.
KINKED = range(-3, 4)
# In log odds. Taking out a glow that is not there costs about four times as much as leaving one in.
CAUTION = 1.4
# The span of the damage that is met. Like any result, it is handed on at a scale of about 1.
STOPS = 4
# In blur lengths.
SPANS = (0.125, 0.25, 0.5)
# The gain at which an error of one 8-bit code registers.
FAINT = 200


class Camera(NamedTuple):
    """What level 2 is told. A network with no judge takes the blur for one of coded values."""

    light: Tensor | float = 0.0
    cues: Tensor | None = None

    @classmethod
    def judged(cls, given: Given) -> Self:
        before, own, after = (given(*tap).detach() for tap in JUDGED)
        light, damage = ((before + own + after) / 3).chunk(2, 1)
        return cls(light, torch.cat([6 * light - 3, 2 * STOPS * damage], 1))


class CameraJudge(nn.Module):
    CUES = 2 * len(SPANS) + 7

    def __init__(self) -> None:
        super().__init__()
        self.net = UNet(self.CUES, 4, (16, 32))
        self.kink_reader = KinkReader()

    def declare(self) -> list[Declared]:
        reads = taps(SMALL, "luma", -1, 0, 1) + taps("flow", "flows apart", -1, 0) + taps("shutter", "shutter")

        @step(reads=reads + taps("kinks", "kinks", *KINKED), gives=("camera",))
        def camera(given: Given) -> Outputs:
            """The share of the glow to expect, and the damage; and for training, what they are made from."""
            hunch, stops = self(given).chunk(2, 1)
            totals = reduce(torch.add, (given("kinks", "kinks", offset) for offset in KINKED))
            light = torch.sigmoid(hunch + self.kink_reader(totals, given("shutter", "shutter")) - CAUTION)
            return {"camera": torch.cat([light, stops / STOPS], 1), "hunch": hunch, "stops": stops, "kinks": totals}

        return [kinks, camera]

    def forward(self, given: Given) -> Tensor:
        """The log odds of light, by the look of the frame; and the damage in stops, where 0 is one 8-bit code."""
        exposure = overexposure(given(SMALL, "luma"), given(SMALL, "luma"))
        previous, luma, following = (given(SMALL, "luma", offset) / exposure for offset in (-1, 0, 1))
        size, aparts = size_of(luma), (given("flow", "apart", -1), given("flow", "apart"))
        backward, forward = given("flow", "flows", -1)[:, 2:], given("flow", "flows")[:, :2]
        velocity, shutter = torch.add(*frame_flows(-backward, forward, *aparts)) / 2, given("shutter", "shutter")
        path = resize_flow(velocity * shutter, size)
        behind, ahead = sample_along(luma, path, [side * span for side in (-1, 1) for span in SPANS]).chunk(2, 1)
        bends = behind + ahead - 2 * luma
        aligned = [warp(previous, resize_flow(backward, size)), warp(following, resize_flow(forward, size))]
        cues = [
            compress(torch.cat([bends, (ahead - behind).abs()], 1)),
            compress(torch.cat([bends[:, :1], fine_detail(luma), torch.cat(aligned, 1) - luma], 1), FAINT) / 2,
            compress_length(length(path)),
            luma * 2 - 1,
            (shutter * 4 - 3).expand_as(luma),
        ]
        weights, opinions = self.net(cues)[0].chunk(2, 1)
        # Black bars and still areas tell nothing, so each spot has its own say.
        says = torch.sigmoid(4 * weights - 2)
        return (says * opinions * 4).sum((2, 3), keepdim=True) / (says.sum((2, 3), keepdim=True) + 10)
