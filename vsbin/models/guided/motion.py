"""Level 1 of the pyramid: the motion halfway between two blurry frames, and a first middle frame."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vsbin.models.flow import evenly_lit
from vsbin.models.sampling import (
    broadly,
    cross,
    distances,
    fine_detail,
    gaussian,
    halve,
    mix,
    resize,
    resize_flow,
    sample_along,
    shifted,
    size_of,
    warp,
)
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.models.unet import UNet, compress, compress_length
from vsbin.stream.plan import SMALL, Tap, taps


class Pair(NamedTuple):
    """What level 1 knows of two neighbouring frames."""

    flows: Tensor  # half size: forward from the first frame, then backward from the second
    motion: Tensor  # half size: from the first frame to the second, through each pixel of the middle frame
    middle: Tensor  # half size: luma, still blurred
    apart: Tensor  # 0 where both are one picture, as at the end of a shot; else 1

    @staticmethod
    def reads(*offsets: int) -> tuple[Tap, ...]:
        return taps("flow", "flows apart", *offsets) + taps("motion", "motion middle", *offsets)

    @classmethod
    def at(cls, given: Given, offset: int) -> "Pair":
        return cls(**{tap.output: given(*tap) for tap in cls.reads(offset)})

    def halved(self) -> "Pair":
        return Pair(halve(self.flows) / 2, halve(self.motion) / 2, halve(self.middle), self.apart)


def frame_flows(before: Tensor, after: Tensor, before_apart: Tensor, after_apart: Tensor) -> tuple[Tensor, Tensor]:
    """The motion into a frame and out of it. At the end of a shot, one stands in for the other."""
    incoming, outgoing = before * before_apart, after * after_apart
    return incoming + outgoing * (1 - before_apart), outgoing + incoming * (1 - after_apart)


class MotionLevel(nn.Module):
    CHOICES = 11

    def __init__(self, widths: Sequence[int], is_coarse: bool) -> None:
        super().__init__()
        self.is_coarse = is_coarse
        self.net = UNet(2 * self.CHOICES + 3, self.CHOICES + 1, widths)

    def declare(self) -> list[Declared]:
        @step(reads=taps(SMALL, "luma", 0, 1) + taps("flow", "flows"), gives=("motion", "middle"))
        def motion(given: Given) -> Outputs:
            return self(given(SMALL, "luma"), given(SMALL, "luma", 1), given("flow", "flows"))

        return [motion]

    def forward(self, first: Tensor, second: Tensor, flows: Tensor) -> Outputs:
        lumas = halve(first), halve(second)
        if self.is_coarse:
            motion, share = self._choose(*evenly_lit(halve(lumas[0]), halve(lumas[1])), halve(flows) / 2)
        else:
            motion, share = self._choose(*evenly_lit(*lumas), flows)
        motion = resize_flow(motion, size_of(flows))
        early, late = sample_along(lumas[0], motion, [-0.5]), sample_along(lumas[1], motion, [0.5])
        return {"motion": motion, "middle": early + resize(share, size_of(flows)) * (late - early)}

    def _choose(self, first: Tensor, second: Tensor, flows: Tensor) -> tuple[Tensor, Tensor]:
        """The motion, and the second frame's share of the middle one."""
        choices = _choices(flows[:, :2], -flows[:, 2:])
        bundle = torch.cat(choices, 1)
        from_first, from_second = warp(first, -bundle / 2), warp(second, bundle / 2)
        errors = (from_first - from_second).abs()
        # With no training, the choices that match best already win.
        prior = -2 * torch.log(gaussian(halve(errors), 0.5) + 1e-3)
        sources = torch.cat([from_first[:, :1], from_second[:, 1:2]], 1)
        cues = [
            compress(errors, 60),
            compress_length(2 * distances(bundle[:, 2:], choices[0])),
            compress(fine_detail(sources)),
            sources - 0.5,
        ]
        answer, _ = self.net(cues)
        weights = resize(torch.softmax(prior + 4 * answer[:, 1:], 1), size_of(flows))
        return mix(choices, weights), torch.sigmoid(4 * answer[:, :1])


def _choices(forward: Tensor, backward: Tensor) -> list[Tensor]:
    """Motions that might pass through each pixel halfway. Both flows point forward in time."""
    from_first, from_second = warp(forward, -forward / 2), warp(backward, backward / 2)
    agreed = (from_first + from_second) / 2
    return [
        from_first,
        from_second,
        warp(forward, -backward / 2),
        warp(backward, forward / 2),
        broadly(agreed),
        agreed,
        *shifted(agreed, cross(5)).split(2, 1),
        torch.zeros_like(agreed),
    ]
