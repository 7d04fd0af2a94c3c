"""Level 2 of the pyramid: a sharp frame, from a blurry one and the middle frames on both sides of it.

Most of the error that blur leaves lies in the lower half of the frequencies, so all but the last
passes work at half size. A draft comes first, and a ConvLSTM then joins it with the previous frame's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vsbin.models.convlstm import ConvLSTM
from vsbin.models.flow import mix
from vsbin.models.guided.colour import Colourist
from vsbin.models.guided.exposure import (
    DECONVOLUTION_CANDIDATES,
    SHIFT_CANDIDATES,
    Blur,
    deconvolution_candidates,
    shift_candidates,
    weigh,
)
from vsbin.models.guided.polish import Polisher
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.guided.velocity import Velocity
from vsbin.models.network import HalfSafe
from vsbin.models.sampling import fine_detail, halve, length, resize, size_of, warp
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.models.unet import Projection, UNet, compress, training_precision
from vsbin.stream.plan import PICTURE, SMALL, taps

SUMMARY_WIDTH = 16
# Training sometimes zeroes the state, so that a score without it shows what it adds, and not only surprise.
FORGETTING_SHARE = 0.05


class Estimate(NamedTuple):
    """A half-size frame after one more pass."""

    luma: Tensor
    path: Tensor
    bend: Tensor
    features: Tensor

    @classmethod
    def drafted(cls, given: Given, offset: int) -> "Estimate":
        return cls(**{name: given("draft", name, offset) for name in cls._fields})


class Pass(nn.Module):
    """Weighs candidate corrections, adds a little of its own where there is motion, and corrects the blur."""

    def __init__(self, candidates: int, widths: Sequence[int], carried: int) -> None:
        super().__init__()
        self.net = UNet(candidates + Surroundings.CONTEXT, candidates + 9, widths, carried)

    def forward(self, seen: Surroundings, estimate: Estimate, corrections: list[Tensor]) -> Estimate:
        candidates = torch.cat(corrections, 1)
        answer, features = self.net([compress(candidates), *seen.context(estimate.path)], estimate.features)
        weights, paint, steering = (answer * seen.strength).split([int(candidates.shape[1]), 4, 5], 1)
        change = (seen.previous - seen.luma).abs() + (seen.following - seen.luma).abs()
        freedom = change / (change + 0.05) * (length(estimate.path.detach()) - 1e-3).clamp(max=1)
        luma = estimate.luma + weigh(candidates, weights) + _unfolded(paint) * freedom * 0.1

        steering = resize(steering.clamp(-1, 1), size_of(luma)) / 2
        turn = seen.acceleration * seen.shutter
        path = estimate.path + mix([estimate.path, turn, seen.velocity * seen.shutter], steering[:, :3])
        return Estimate(luma, path, estimate.bend + mix([estimate.path, turn], steering[:, 3:]), features)


def _unfolded(blocks: Tensor) -> Tensor:
    """A pixel shuffle to one channel. OpenVINO pads the result of its own to sixteen."""
    height, width = size_of(blocks)
    return blocks.reshape(-1, 2, 2, height, width).permute(0, 3, 1, 4, 2).reshape(-1, 1, 2 * height, 2 * width)


class Memory(ConvLSTM, HalfSafe):
    def kept(self, like: Tensor) -> Tensor | float:
        """0 for each sample that is to do without its state."""
        return (torch.rand_like(like[:, :1, :1, :1]) > FORGETTING_SHARE).float() if self.training else 1.0

    def recall(self, earlier: Tensor, current: Tensor, kept: Tensor | float) -> Tensor:
        dtype = self.gates.weight.dtype
        with training_precision(current):
            return self(current.to(dtype), self(earlier.to(dtype), None).scaled(kept)).hidden


class Refiner(nn.Module):
    """Joins a draft with the previous frame's, and goes on deconvolving."""

    def __init__(self, widths: Sequence[int], passes: int) -> None:
        super().__init__()
        self.memory = Memory(SUMMARY_WIDTH, SUMMARY_WIDTH)
        self.passes = nn.ModuleList(
            Pass(DECONVOLUTION_CANDIDATES + 3, widths, widths[0] if number else 2 * SUMMARY_WIDTH)
            for number in range(passes)
        )

    def forward(self, seen: Surroundings, earlier: Estimate, draft: Estimate) -> Estimate:
        kept = self.memory.kept(draft.luma)
        hidden = self.memory.recall(warp(earlier.features, halve(seen.backward) / 2), draft.features, kept)
        estimate = draft._replace(features=torch.cat([draft.features.to(hidden.dtype), hidden], 1))
        remembered = (warp(earlier.luma, seen.backward) - draft.luma) * seen.before.apart * kept
        aligned = seen.aligned(seen.previous, seen.luma, seen.following)
        for refine in self.passes:
            unexplained = deconvolution_candidates(seen.luma, estimate.luma, Blur(estimate.path, estimate.bend))
            estimate = refine(seen, estimate, [*unexplained, remembered, aligned])
        return estimate


class DeblurLevel(nn.Module):
    def __init__(self, widths: Sequence[int], refinements: int, polishes: int) -> None:
        super().__init__()
        width = widths[0]
        self.velocity = Velocity(widths)
        self.opener = Pass(SHIFT_CANDIDATES + Surroundings.TEMPORAL_CANDIDATES, widths, width)
        self.summariser = Projection(width, SUMMARY_WIDTH)
        self.refiner = Refiner(widths, refinements) if refinements else None
        width = width if refinements else SUMMARY_WIDTH
        self.colourist = Colourist(width)
        self.polishers = nn.ModuleList(Polisher(width, is_first=number == 0) for number in range(polishes))

    def declare(self) -> list[Declared]:
        @step(reads=Surroundings.READS, gives=Estimate._fields)
        def draft(given: Given) -> Outputs:
            return self._draft(Surroundings(given))._asdict()

        drafts = taps("draft", " ".join(Estimate._fields), -1, 0)

        @step(reads=Surroundings.READS + taps(SMALL, "chroma") + drafts, gives=PICTURE)
        def sharpen(given: Given) -> Outputs:
            return self._finish(given)

        return [draft, sharpen]

    def _draft(self, seen: Surroundings) -> Estimate:
        """Its features are a short summary, which can be kept and warped."""
        blur, features = self.velocity(seen)
        corrections = [*shift_candidates(seen.luma, blur.path), seen.temporal_candidates()]
        estimate = self.opener(seen, Estimate(seen.luma, blur.path, blur.bend, features), corrections)
        return estimate._replace(features=self.summariser(estimate.features))

    def _finish(self, given: Given) -> Outputs:
        """The picture, and for training the half-size estimate behind it."""
        seen, draft = Surroundings(given), Estimate.drafted(given, 0)
        lumas, chroma = [given(SMALL, "luma", offset) for offset in (-1, 0, 1)], given(SMALL, "chroma")
        estimate = self.refiner(seen, Estimate.drafted(given, -1), draft) if self.refiner else draft
        size, correction = size_of(lumas[1]), estimate.luma - seen.luma
        # Enlarging softens, so the correction is sharpened first.
        sharp = lumas[1] + resize(correction + fine_detail(correction) * 0.8, size)
        if self.polishers:
            blur, aligned = Blur(estimate.path, estimate.bend).resized(size), seen.aligned(*lumas)
            features = estimate.features
            for polisher in self.polishers:
                sharp, features = polisher(lumas[1], aligned, sharp, blur, features, seen.strength)
        colour = self.colourist(seen, chroma, halve(sharp).detach(), estimate.path.detach(), estimate.features)
        return {"luma": sharp, "chroma": colour, "coarse": estimate.luma, "path": estimate.path, "bend": estimate.bend}
