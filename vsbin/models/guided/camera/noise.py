"""Estimates the level of noise and compression in a frame. The less there is, the finer the detail that can return."""

import torch
from torch import nn

from vsbin.models.guided.context import FrameContext, frame_gain
from vsbin.models.operators.gain import normalised
from vsbin.models.operators.sampling import fine_detail, length, resize_flow, sample_along, size_of, warp
from vsbin.models.operators.unet import UNet, compress, compress_length
from vsbin.models.steps import Declared, Given, Outputs, step

# The span of the levels that are met, in stops. Like any result, the level is handed on at a scale of about 1.
STOPS = 4
# In blur lengths.
SPANS = (0.125, 0.25, 0.5)
# The gain at which an error of one 8-bit code registers.
FAINT = 200


class NoiseEstimator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = UNet(2 * len(SPANS) + 7, 2, (16, 32))

    def declare(self) -> list[Declared]:
        @step(reads=FrameContext.READS, gives=("level",))
        def noise(given: Given) -> Outputs:
            return normalised(self, given, frame_gain(given))

        return [noise]

    def forward(self, given: Given) -> Outputs:
        """A level of 0 is an error of one 8-bit code."""
        context = FrameContext(given)
        (previous, luma, following), size = context.luma, size_of(context.luma.current)
        path = resize_flow(context.path, size)
        behind, ahead = sample_along(luma, path, [side * span for side in (-1, 1) for span in SPANS]).chunk(2, 1)
        bends = behind + ahead - 2 * luma
        neighbours = (previous, context.backward), (following, context.forward)
        aligned = torch.cat([warp(neighbour, resize_flow(flow, size)) for neighbour, flow in neighbours], 1)
        cues = [
            compress(torch.cat([bends, (ahead - behind).abs()], 1)),
            compress(torch.cat([bends[:, :1], fine_detail(luma), aligned - luma], 1), FAINT) / 2,
            compress_length(length(path)),
            luma * 2 - 1,
            (context.shutter * 4 - 3).expand_as(luma),
        ]
        trust, levels = self.net(cues)[0].chunk(2, 1)
        # Black bars and still areas tell nothing, so each spot has its own weight.
        weights = torch.sigmoid(4 * trust - 2)
        return {"level": (weights * levels).sum((2, 3), keepdim=True) / (weights.sum((2, 3), keepdim=True) + 10)}
