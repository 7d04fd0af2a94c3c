"""Optical flow starts in a source frame. This finds the flow through each pixel of the frame halfway."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from vsbin.models.operators.gain import evenly_lit
from vsbin.models.operators.sampling import (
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
from vsbin.models.operators.unet import UNet, compress, compress_length
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import SMALL, Tap, taps

# Of a mismatch in chroma, beside one in luma.
CHROMA_WEIGHT = 0.5
# In logits: a candidate whose error is about five times the least.
CLEAR_MISMATCH = 3.2


class Interval(NamedTuple):
    """What the flow and level 1 found between two neighbouring frames."""

    flows: Tensor
    valid: Tensor
    flow: Tensor
    middle: Tensor

    @staticmethod
    def reads(*offsets: int) -> tuple[Tap, ...]:
        return taps("flow", "flows valid", *offsets) + taps("intermediate_flow", "flow middle", *offsets)

    @classmethod
    def after(cls, given: Given, offset: int) -> Self:
        """From the frame at `offset` to the next."""
        return cls(*(given(*tap) for tap in cls.reads(offset)))

    def halved(self) -> Self:
        return self._replace(flows=halve(self.flows) / 2, flow=halve(self.flow) / 2, middle=halve(self.middle))


class IntermediateFlow(nn.Module):
    """A U-Net chooses among candidate flows, by how well each matches the two frames."""

    CANDIDATES = 11

    def __init__(self, widths: Sequence[int], is_coarse: bool) -> None:
        super().__init__()
        self.is_coarse = is_coarse
        self.net = UNet(3 * self.CANDIDATES + 3, 1 + self.CANDIDATES, widths)

    def declare(self) -> list[Declared]:
        @step(reads=taps(SMALL, "luma chroma", 0, 1) + taps("flow", "flows"), gives=("flow", "middle"))
        def intermediate_flow(given: Given) -> Outputs:
            return self(given)

        return [intermediate_flow]

    def forward(self, given: Given) -> Outputs:
        (first, second), flows = (halve(given(SMALL, "luma", offset)) for offset in (0, 1)), given("flow", "flows")
        chromas = [resize(given(SMALL, "chroma", offset), size_of(flows)) for offset in (0, 1)]
        if self.is_coarse:
            flow, mask = self._choose(
                evenly_lit(halve(first), halve(second)), list(map(halve, chromas)), halve(flows) / 2
            )
        else:
            flow, mask = self._choose(evenly_lit(first, second), chromas, flows)
        flow = resize_flow(flow, size_of(flows))
        early, late = sample_along(first, flow, [-0.5]), sample_along(second, flow, [0.5])
        return {"flow": flow, "middle": early.lerp(late, resize(mask, size_of(flows)))}

    def _choose(self, lumas: Sequence[Tensor], chromas: Sequence[Tensor], flows: Tensor) -> tuple[Tensor, Tensor]:
        """The flow, and the second frame's share of the middle one. All the arguments have one size."""
        bundle = _candidates(flows[:, :2], -flows[:, 2:])
        from_first, from_second = sample_along(lumas[0], bundle, [-0.5]), sample_along(lumas[1], bundle, [0.5])
        errors, coarse = (from_first - from_second).abs(), halve(bundle)
        colours = (
            sample_along(halve(chroma), coarse, [way]) for chroma, way in zip(chromas, (-0.25, 0.25), strict=True)
        )
        colour_errors = torch.sub(*colours).abs().unflatten(1, (2, -1)).sum(1)
        # With no training, the candidates that match best already win.
        prior = -2 * torch.log(gaussian(halve(errors) + colour_errors * CHROMA_WEIGHT, 0.5) + 1e-3)
        # The U-Net may not overrule a clear mismatch, as it would on fine stripes.
        margin = prior - prior.amax(1, keepdim=True) + CLEAR_MISMATCH
        prior = torch.minimum(margin, 5 * margin)
        sources = torch.cat([from_first[:, :1], from_second[:, 1:2]], 1)
        cues = [
            compress(errors, 60),
            compress_length(2 * distances(bundle[:, 2:], bundle[:, :2])),
            compress(fine_detail(sources)),
            sources - 0.5,
            resize(compress(colour_errors, 60), size_of(errors)),
        ]
        mask, logits = (4 * self.net(cues)[0]).split([1, self.CANDIDATES], 1)
        return mix(bundle, resize(torch.softmax(prior + logits, 1), size_of(flows))), torch.sigmoid(mask)


def _candidates(forward: Tensor, backward: Tensor) -> Tensor:
    """A bundle of motions that might pass through each pixel halfway. Both flows point forward in time."""
    from_first, from_second = warp(forward, forward * -0.5), warp(backward, backward * 0.5)
    agreed = from_first.lerp(from_second, 0.5)
    crossed = warp(forward, backward * -0.5), warp(backward, forward * 0.5)
    nearby = broadly(agreed), agreed, shifted(agreed, cross(5))
    return torch.cat([from_first, from_second, *crossed, *nearby, torch.zeros_like(agreed)], 1)
