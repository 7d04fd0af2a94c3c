"""Joins a frame's first estimate with its neighbours' through a ConvLSTM, and goes on deconvolving at half size."""

import torch
from torch import Tensor, nn

from vsbin.models.flow.chain import side_by_side
from vsbin.models.guided.camera.conditioning import CONDITIONING_CUES, Conditioning
from vsbin.models.guided.config import Config
from vsbin.models.guided.context import FrameContext
from vsbin.models.guided.level2.candidates import DECONVOLUTION_CANDIDATES, deconvolution_candidates
from vsbin.models.guided.level2.coarse import SUMMARY_WIDTH
from vsbin.models.guided.level2.coarse_block import CoarseBlock, Estimate
from vsbin.models.guided.level2.neighbours import DATA_TERM_CANDIDATES, Neighbours
from vsbin.models.interface import HalfSafe
from vsbin.models.operators.convlstm import ConvLSTM, State
from vsbin.models.operators.gates import motion_gate
from vsbin.models.operators.sampling import halve, warp
from vsbin.models.operators.unet import training_precision
from vsbin.models.steps import Given


class Memory(ConvLSTM, HalfSafe):
    def recall(self, neighbours: Tensor, own: Tensor) -> Tensor:
        """The frame starts from the mean of the states that its two neighbours leave."""
        dtype = self.gates.weight.dtype
        with training_precision(own):
            left = self(neighbours.to(dtype), None)
            return self(own.to(dtype), State(*(torch.add(*part.chunk(2)) / 2 for part in left))).hidden


class Recurrence(nn.Module):
    READS = Estimate.reads(0, -1, 1)

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.has_data_term, widths = config.neighbour_term, config.deblur_widths
        self.sampling = "bicubic" if config.bicubic_neighbours else "bilinear"
        self.memory = Memory(SUMMARY_WIDTH, SUMMARY_WIDTH)
        candidates = DECONVOLUTION_CANDIDATES + 5 + self.has_data_term * DATA_TERM_CANDIDATES
        carried = [2 * SUMMARY_WIDTH, *[widths[0]] * config.coarse_blocks][: config.coarse_blocks]
        self.blocks = nn.ModuleList(
            CoarseBlock(candidates, widths, width + config.conditioning * CONDITIONING_CUES, kernel_hints=1)
            for width in carried
        )

    def forward(self, given: Given, context: FrameContext, conditioning: Conditioning) -> tuple[Estimate, Neighbours]:
        own, theirs, blurry = Estimate.first(given, 0), Estimate.first(given, -1, 1), context.half.current
        neighbours = Neighbours.aligned(context, theirs, own, self.sampling)
        hidden = self.memory.recall(warp(theirs.features, halve(neighbours.flows) / 2), own.features)
        estimate = own._replace(features=torch.cat([own.features.to(hidden.dtype), hidden], 1))

        estimated = side_by_side(warp(theirs.luma, neighbours.flows, neighbours.mode))
        earlier, later = ((estimated - own.luma) * side_by_side(neighbours.valid)).chunk(2, 1)
        temporal = [earlier, side_by_side(neighbours.blurry) - blurry, later]
        for block in self.blocks:
            kernel, moving = estimate.kernel, motion_gate(estimate.path)
            candidates, excess = deconvolution_candidates(blurry, estimate.luma, kernel, moving, conditioning.linear)
            candidates += [*temporal, excess]
            if self.has_data_term:
                candidates.append(neighbours.data_term(estimate.luma, conditioning.linear))
            estimate = block(context, estimate, candidates, conditioning.cues, neighbours.kernel_hints(estimate.path))
        return estimate, neighbours
