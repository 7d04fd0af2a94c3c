"""Level 1 of the pyramid: the motion halfway between two blurry frames, and a first middle frame."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vsbin.models.flow import are_apart, mix
from vsbin.models.sampling import gaussian, halve, length, neighbours, resize, resize_flow, sample_along, size_of, warp
from vsbin.models.unet import UNet, compress


class Pair(NamedTuple):
    """What level 1 knows of two neighbouring frames."""

    flows: Tensor  # half size: forward from the first frame, then backward from the second
    motion: Tensor  # half size: from the first frame to the second, through each pixel of the middle frame
    middle: Tensor  # luma, still blurred
    apart: Tensor  # 0 where both are one picture, as at the end of a shot; else 1


class MotionLevel(nn.Module):
    CHOICES = 11

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.net = UNet(2 * self.CHOICES + 3, self.CHOICES + 1, widths)

    def forward(self, first: Tensor, second: Tensor, flows: Tensor) -> Pair:
        small_first, small_second = halve(first), halve(second)
        choices = _choices(flows[:, :2], -flows[:, 2:])
        from_first = torch.cat([warp(small_first, -choice / 2) for choice in choices], 1)
        from_second = torch.cat([warp(small_second, choice / 2) for choice in choices], 1)
        errors = (from_first - from_second).abs()
        pooled = gaussian(errors, 1.4)
        # With no training, the choices that match best already win.
        prior = -2 * torch.log(pooled + 1e-3)
        distances = torch.cat([length(choice - choices[0]) for choice in choices[1:]], 1)
        sources = torch.cat([from_first[:, :1], from_second[:, 1:2]], 1)
        cues = [
            compress(errors, 60),
            torch.log(1 + distances),
            compress(sources - gaussian(sources, 1.4)),
            sources - 0.5,
        ]
        answer = resize(self.net(cues), size_of(flows))
        motion = mix(choices, torch.softmax(prior + 4 * answer[:, 1:], 1))

        full = resize_flow(motion, size_of(first))
        early, late = sample_along(first, full, [-0.5]), sample_along(second, full, [0.5])
        share = resize(torch.sigmoid(4 * answer[:, :1]), size_of(first))
        return Pair(flows, motion, early + share * (late - early), are_apart(first, second))


def _choices(forward: Tensor, backward: Tensor) -> list[Tensor]:
    """Motions that might pass through each pixel halfway. Both flows point forward in time."""
    from_first, from_second = warp(forward, -forward / 2), warp(backward, backward / 2)
    agreed = (from_first + from_second) / 2
    return [
        from_first,
        from_second,
        warp(forward, -backward / 2),
        warp(backward, forward / 2),
        gaussian(agreed, 3.0),
        agreed,
        *neighbours(agreed, 5),
        torch.zeros_like(agreed),
    ]
