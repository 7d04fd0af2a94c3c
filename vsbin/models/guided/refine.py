"""Joins a draft with its neighbours' through a ConvLSTM, and goes on deconvolving at half size."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vsbin.models.convlstm import ConvLSTM, State
from vsbin.models.guided.camera import Camera
from vsbin.models.guided.estimate import Estimate, Pass
from vsbin.models.guided.exposure import DECONVOLUTION_CANDIDATES, deconvolution_candidates
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.guided.witnesses import WITNESS_CANDIDATES, Witnesses, side_by_side
from vsbin.models.network import HalfSafe
from vsbin.models.sampling import halve, warp
from vsbin.models.steps import Given
from vsbin.models.unet import training_precision

SUMMARY_WIDTH = 16
# Training sometimes zeroes the state, so that a score without it shows what it adds, and not only surprise.
FORGETTING_SHARE = 0.05


class Memory(ConvLSTM, HalfSafe):
    def kept(self, like: Tensor) -> Tensor | float:
        """0 for each sample that is to do without its state."""
        return (torch.rand_like(like[:, :1, :1, :1]) > FORGETTING_SHARE).float() if self.training else 1.0

    def recall(self, others: Sequence[Tensor], current: Tensor, kept: Tensor | float) -> Tensor:
        """The frame starts from the mean of the states that the others leave."""
        dtype = self.gates.weight.dtype
        with training_precision(current):
            states = [self(other.to(dtype), None) for other in others]
            state = State(*(sum(parts[1:], parts[0]) for parts in zip(*states, strict=True)))
            return self(current.to(dtype), state.scaled(kept / len(others))).hidden


class Refiner(nn.Module):
    def __init__(self, widths: Sequence[int], passes: int, has_witnesses: bool, cues: int) -> None:
        super().__init__()
        self.neighbours = (-1, 1) if has_witnesses else (-1,)
        self.memory = Memory(SUMMARY_WIDTH, SUMMARY_WIDTH)
        candidates = DECONVOLUTION_CANDIDATES + 3 + has_witnesses * (2 + WITNESS_CANDIDATES)
        self.passes = nn.ModuleList(
            Pass(candidates, widths, (widths[0] if number else 2 * SUMMARY_WIDTH) + cues, 2 * has_witnesses)
            for number in range(passes)
        )

    def forward(self, seen: Surroundings, camera: Camera, given: Given) -> tuple[Estimate, Witnesses | None]:
        draft, others = Estimate.drafted(given, 0), Estimate.drafted(given, *self.neighbours)
        kept = self.memory.kept(draft.luma)
        if len(self.neighbours) == 1:
            witnesses, flows = None, seen.backward
            remembered = (warp(others.luma, flows) - draft.luma) * seen.before.apart * kept
            steady = [remembered, seen.aligned(seen.previous, seen.luma, seen.following)]
        else:
            witnesses = Witnesses.heard(seen, others, draft, kept)
            flows, standing = witnesses.flows, side_by_side(witnesses.standing)
            remembered = (side_by_side(warp(others.luma, flows, "bicubic")) - draft.luma) * standing
            steady = [remembered[:, :1], side_by_side(witnesses.blurry) - seen.luma, remembered[:, 1:]]

        summaries = warp(others.features, halve(flows) / 2).chunk(len(self.neighbours))
        hidden = self.memory.recall(summaries, draft.features, kept)
        estimate = draft._replace(features=torch.cat([draft.features.to(hidden.dtype), hidden], 1))
        for refine in self.passes:
            own, glow = deconvolution_candidates(seen.luma, estimate.luma, estimate.blur, camera.light)
            if witnesses:
                heard = [glow, witnesses.candidates(estimate.luma, camera.light)]
                estimate = refine(
                    seen, estimate, [*own, *steady, *heard], camera.cues, witnesses.bearings(estimate.path)
                )
            else:
                estimate = refine(seen, estimate, [*own, *steady], camera.cues)
        return estimate, witnesses
