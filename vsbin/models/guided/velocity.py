"""Chooses the motion that blurred each pixel. Near an edge it is often not the pixel's own flow."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vsbin.models.guided.exposure import Blur
from vsbin.models.guided.motion import frame_flows
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.sampling import (
    broadly,
    distances,
    fine_detail,
    halve,
    length,
    mix,
    resize,
    resize_flow,
    size_of,
    warp,
)
from vsbin.models.unet import UNet, compress, compress_length


class Velocity(nn.Module):
    CHOICES = 8

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.net = UNet(3 * self.CHOICES + 3, self.CHOICES + 3, widths)

    def forward(self, seen: Surroundings) -> tuple[Blur, Tensor]:
        """The blur, and the U-Net's features."""
        own = seen.velocity
        earlier, later = frame_flows(seen.before.motion, seen.after.motion, seen.before.apart, seen.after.apart)
        tracked = warp(earlier, -seen.incoming / 2), warp(later, seen.outgoing / 2)
        # The fastest motion nearby, which is what smears over a still background.
        weight = length(own).square() + 0.01
        nearby = broadly(torch.cat([own * weight, weight, own], 1))
        choices = [own, seen.incoming, seen.outgoing, earlier, later, (tracked[0] + tracked[1]) / 2]
        choices += [nearby[:, :2] / nearby[:, 2:3], nearby[:, 3:]]

        bundle = torch.cat(choices, 1).detach()
        behind, ahead = warp(seen.previous, -bundle), warp(seen.following, bundle)
        cues = [
            compress((torch.cat([behind, seen.previous, ahead], 1) - seen.luma).abs(), 60),
            compress_length(2 * length(own)),
            compress_length(2 * distances(bundle[:, 2:], own)),
            compress(fine_detail(seen.luma), 60),
            seen.shutter.expand_as(seen.luma),
        ]
        answer, features = self.net(cues)
        weights = torch.softmax(4 * answer[:, 3:], 1) * (1 + answer[:, :1].clamp(-0.5, 0.5))
        path = mix(choices, resize(weights, size_of(own))) * seen.shutter
        bend = mix([halve(seen.acceleration), halve(tracked[1] - tracked[0])], answer[:, 1:3] - 0.25) / 2
        return Blur(path, resize_flow(bend * seen.shutter.square(), size_of(own))), features
