"""A half-size frame on its way to being sharp, and the pass that improves it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.guided.exposure import Blur, weigh
from vsbin.models.guided.surroundings import Surroundings
from vsbin.models.sampling import length, mix, resize, size_of
from vsbin.models.steps import Given
from vsbin.models.unet import UNet, compress
from vsbin.stream.plan import Tap, taps


class Estimate(NamedTuple):
    luma: Tensor
    path: Tensor
    bend: Tensor
    features: Tensor

    @property
    def blur(self) -> Blur:
        return Blur(self.path, self.bend)

    @classmethod
    def reads(cls, *offsets: int) -> tuple[Tap, ...]:
        return taps("draft", " ".join(cls._fields), *offsets)

    @classmethod
    def drafted(cls, given: Given, *offsets: int) -> "Estimate":
        """The drafts at these offsets, as one batch."""
        return cls(**{name: torch.cat([given("draft", name, offset) for offset in offsets]) for name in cls._fields})


class Pass(nn.Module):
    """Weighs candidate corrections, adds a little of its own where there is motion, and corrects the blur."""

    def __init__(self, candidates: int, widths: Sequence[int], carried: int, bearings: int = 0) -> None:
        super().__init__()
        self.candidates = candidates
        self.net = UNet(candidates + Surroundings.CONTEXT, candidates + 9 + bearings, widths, carried)

    def forward(
        self,
        seen: Surroundings,
        estimate: Estimate,
        corrections: list[Tensor],
        told: Tensor | None = None,
        bearings: Sequence[Tensor] = (),
    ) -> Estimate:
        """`bearings` are one more way to correct the path, and one to correct its bend."""
        candidates = torch.cat(corrections, 1)
        answer, features = self.net([compress(candidates), *seen.context(estimate.path)], estimate.features, told)
        weights, paint, steering = (answer * seen.strength).split([self.candidates, 4, 5 + len(bearings)], 1)
        change = (seen.previous - seen.luma).abs() + (seen.following - seen.luma).abs()
        freedom = change / (change + 0.05) * (length(estimate.path.detach()) - 1e-3).clamp(max=1)
        luma = estimate.luma + weigh(candidates, weights) + F.pixel_shuffle(paint, 2) * freedom * 0.1

        steering = resize(steering.clamp(-1, 1), size_of(luma)) / 2
        turn = seen.acceleration * seen.shutter
        path = estimate.path + mix([estimate.path, turn, seen.velocity * seen.shutter], steering[:, :3])
        bend = estimate.bend + mix([estimate.path, turn], steering[:, 3:5])
        if bearings:
            path, bend = path + bearings[0] * steering[:, 5:6], bend + bearings[1] * steering[:, 6:]
        return Estimate(luma, path, bend, features)
