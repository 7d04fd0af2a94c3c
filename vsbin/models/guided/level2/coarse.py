"""Level 2's first step: each frame's blur kernel and a first estimate, at half size. Its neighbours read them too."""

from collections.abc import Sequence

import torch
from torch import nn

from vsbin.models.guided.context import FrameContext, frame_gain
from vsbin.models.guided.level1.intermediate_flow import Interval
from vsbin.models.guided.level2.candidates import FILTER_CANDIDATES, filter_candidates
from vsbin.models.guided.level2.coarse_block import CoarseBlock, Estimate
from vsbin.models.guided.level2.kernel_estimator import KernelEstimator
from vsbin.models.operators.gain import normalised
from vsbin.models.operators.sampling import sample_along, warp
from vsbin.models.operators.unet import Projection
from vsbin.models.steps import Declared, Given, Outputs, step

# The block's features are cut down to this many, so that they can be kept and warped.
SUMMARY_WIDTH = 16


class CoarseDeblur(nn.Module):
    TEMPORAL_CANDIDATES = 8

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.kernel = KernelEstimator(widths)
        self.block = CoarseBlock(FILTER_CANDIDATES + self.TEMPORAL_CANDIDATES, widths, carried=widths[0])
        self.summary = Projection(widths[0], SUMMARY_WIDTH)

    def declare(self) -> list[Declared]:
        @step(reads=FrameContext.READS + Interval.reads(-1, 0), gives=Estimate._fields)
        def coarse_deblur(given: Given) -> Outputs:
            return normalised(self, given, frame_gain(given))

        return [coarse_deblur]

    def forward(self, given: Given) -> Outputs:
        context, before, after = FrameContext(given), Interval.after(given, -1), Interval.after(given, 0)
        previous, luma, following = context.half
        kernel, features = self.kernel(context, before.flow, after.flow)
        aligned = warp(previous, context.backward), warp(following, context.forward)
        accelerated = sample_along(luma, context.acceleration, (-0.25, 0.25))
        temporal = torch.cat([*aligned, previous, following, before.middle, after.middle, accelerated], 1) - luma
        estimate = self.block(
            context,
            Estimate(luma, kernel.path, kernel.bend, features),
            [*filter_candidates(luma, kernel.path), temporal],
        )
        return estimate._replace(features=self.summary(estimate.features))._asdict()
