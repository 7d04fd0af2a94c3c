"""Chooses the motion that blurred each pixel. Near an edge it is often not the pixel's own flow."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vsbin.models.guided.context import FrameContext
from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.operators.sampling import (
    broadly,
    distances,
    fine_detail,
    halve,
    length,
    mix,
    resize,
    resize_flow,
    sample_along,
    size_of,
    warp,
)
from vsbin.models.operators.unet import UNet, compress, compress_length


class KernelEstimator(nn.Module):
    CANDIDATES = 8

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.net = UNet(3 * self.CANDIDATES + 3, 3 + self.CANDIDATES, widths)

    def forward(self, context: FrameContext, before: Tensor, after: Tensor) -> tuple[Kernel, Tensor]:
        """The kernel at half size, and the U-Net's features. `before` and `after` are level 1's flows."""
        (previous, luma, following), own = context.half, context.velocity
        before, after = context.filled(before, after)
        tracked = warp(before, context.incoming * -0.5), warp(after, context.outgoing * 0.5)
        # The fastest motion nearby, which is what smears over a still background.
        weight = length(own).square() + 0.01
        fastest, weight, nearby = broadly(torch.cat([own * weight, weight, own], 1)).split([2, 1, 2], 1)
        others = [context.incoming, context.outgoing, before, after, torch.lerp(*tracked, 0.5), fastest / weight]
        bundle = torch.cat([own, *others, nearby], 1)

        fixed = bundle.detach()
        behind, ahead = sample_along(previous, fixed, [-1]), warp(following, fixed)
        cues = [
            compress((torch.cat([behind, previous, ahead], 1) - luma).abs(), 60),
            compress_length(2 * torch.cat([length(own), distances(fixed[:, 2:], own)], 1)),
            compress(fine_detail(luma), 60),
            context.shutter.expand_as(luma),
        ]
        answer, features = self.net(cues)
        stretch, bending, logits = answer.split([1, 2, self.CANDIDATES], 1)
        weights = torch.softmax(4 * logits, 1) * (1 + stretch.clamp(-0.5, 0.5))
        path = mix(bundle, resize(weights, size_of(own))) * context.shutter
        bend = mix(halve(torch.cat([context.acceleration, tracked[1] - tracked[0]], 1)), bending - 0.25)
        return Kernel(path, resize_flow(bend * (context.shutter.square() / 2), size_of(own))), features
