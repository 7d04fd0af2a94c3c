"""Level 2 of the pyramid: a sharp frame, from a blurry one and the middle frames on both sides of it.

The network paints nothing. It weighs candidate corrections, all of which are zero where nothing moves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vsbin.models.flow import mix
from vsbin.models.guided.motion import Pair
from vsbin.models.sampling import (
    fine_detail,
    gaussian,
    halve,
    length,
    resize,
    resize_flow,
    sample_along,
    size_of,
    warp,
)
from vsbin.models.unet import UNet, compress

# Places along the blur, in blur lengths.
TAPS = (-1.5, -1.0, -0.75, -0.5, -0.25, 0.25, 0.5, 0.75, 1.0, 1.5)
# A box blur's exact inverse is a sum of its slope at these places.
SLOPE_TAPS = (-1.5, -0.5, 0.5, 1.5)
CHROMA_TAPS = (-1.0, -0.5, -0.25, 0.25, 0.5, 1.0)
EXPOSURE_TAPS = tuple((index + 0.5) / 8 - 0.5 for index in range(8))
RESIDUAL_TAPS = (-1.0, -0.5, -0.25, 0.25, 0.5, 1.0)


class Deblurred(NamedTuple):
    luma: Tensor
    chroma: Tensor
    draft: Tensor  # the luma before deconvolution


def frame_flows(before: Tensor, after: Tensor, before_apart: Tensor, after_apart: Tensor) -> tuple[Tensor, Tensor]:
    """The motion into a frame and out of it. At the end of a shot, one stands in for the other."""
    incoming, outgoing = before * before_apart, after * after_apart
    return incoming + outgoing * (1 - before_apart), outgoing + incoming * (1 - after_apart)


def reblur(luma: Tensor, blur: Tensor) -> Tensor:
    """Equation 1, along a straight path."""
    return sample_along(luma, blur, EXPOSURE_TAPS).mean(1, keepdim=True)


def _slopes(image: Tensor, blur: Tensor, taps: tuple[float, ...]) -> Tensor:
    """Measured over a span that grows with the blur, since finer detail along a long one is only noise."""
    reach = length(blur)
    span = torch.sqrt(1 + reach * reach / 196)
    behind, ahead = sample_along(image, (blur * (span / (reach + 0.01))).detach(), (-1.0, 1.0)).chunk(2, 1)
    return sample_along((ahead - behind) * (reach / (4 * span)), blur, taps)


def _weigh(candidates: Tensor, weights: Tensor) -> Tensor:
    return (candidates * resize(weights, size_of(candidates))).sum(1, keepdim=True)


class Velocity(nn.Module):
    """Chooses the motion that blurred each pixel. Near an edge it is often not the pixel's own flow."""

    CHOICES = 8

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.net = UNet(3 * self.CHOICES + 2, self.CHOICES, widths)

    def forward(self, previous: Tensor, luma: Tensor, following: Tensor, before: Pair, after: Pair) -> Tensor:
        previous, luma, following = halve(previous), halve(luma), halve(following)
        incoming, outgoing = frame_flows(-before.flows[:, 2:], after.flows[:, :2], before.apart, after.apart)
        earlier, later = frame_flows(before.motion, after.motion, before.apart, after.apart)
        own = (incoming + outgoing) / 2
        # The fastest motion nearby, which is what smears over a still background.
        weight = length(own) ** 2 + 0.01
        nearby = gaussian(torch.cat([own * weight, weight], 1), 3.0)
        choices = [
            own,
            incoming,
            outgoing,
            earlier,
            later,
            (warp(earlier, -incoming / 2) + warp(later, outgoing / 2)) / 2,
            nearby[:, :2] / nearby[:, 2:],
            gaussian(own, 3.0),
        ]
        fixed = [choice.detach() for choice in choices]
        behind = torch.cat([warp(previous, -choice) for choice in fixed] + [previous], 1)
        ahead = torch.cat([warp(following, choice) for choice in fixed], 1)
        cues = [
            compress((behind - luma).abs(), 60),
            compress((ahead - luma).abs(), 60),
            torch.log(1 + torch.cat([length(own)] + [length(choice - own) for choice in fixed[1:]], 1)),
            compress(fine_detail(luma), 60),
        ]
        return mix(choices, torch.softmax(4 * resize(self.net(cues), size_of(own)), 1))


class DeblurLevel(nn.Module):
    DRAFT_CANDIDATES = len(TAPS) + len(SLOPE_TAPS) + 7
    REFINING_CANDIDATES = len(RESIDUAL_TAPS) + 11
    CHROMA_CANDIDATES = len(CHROMA_TAPS)

    def __init__(self, motion_widths: Sequence[int], widths: Sequence[int], refinements: int) -> None:
        super().__init__()
        self.velocity = Velocity(motion_widths)
        self.drafter = UNet(self.DRAFT_CANDIDATES + 5, self.DRAFT_CANDIDATES + self.CHROMA_CANDIDATES, widths)
        self.refiners = nn.ModuleList(
            UNet(self.REFINING_CANDIDATES + 5, self.REFINING_CANDIDATES, widths) for _ in range(refinements)
        )

    def forward(
        self,
        previous: Tensor,
        luma: Tensor,
        following: Tensor,
        chroma: Tensor,
        before: Pair,
        after: Pair,
        shutter: Tensor,
    ) -> Deblurred:
        size = size_of(luma)
        small_blur = self.velocity(previous, luma, following, before, after) * shutter
        blur = resize_flow(small_blur, size)
        reach = length(blur)
        # A closed shutter gives the frame back exactly, whatever the weights are.
        strength = (shutter * 4).clamp(max=1)

        aligned = [
            warp(previous, resize_flow(before.flows[:, 2:], size)),
            warp(following, resize_flow(after.flows[:, :2], size)),
        ]
        temporal = torch.cat([*aligned, previous, following, before.middle, after.middle], 1) - luma
        candidates = torch.cat(
            [
                sample_along(luma, blur, TAPS) - luma,
                _slopes(luma, blur, SLOPE_TAPS),
                temporal,
                fine_detail(luma) * (reach - 1e-3).clamp(max=1),
            ],
            1,
        )
        turn = length(resize_flow(after.flows[:, :2] + before.flows[:, 2:], size))
        context = [torch.log(1 + reach), 1 / (1 + reach), torch.log(1 + turn), shutter.expand_as(luma), luma - 0.5]
        weights = self.drafter([compress(candidates), *context]) * strength
        draft = sharp = luma + _weigh(candidates, weights[:, : self.DRAFT_CANDIDATES])

        for refiner in self.refiners:
            candidates = torch.cat([*_deconvolution_candidates(luma, sharp, blur, reach), temporal[:, :2]], 1)
            sharp = sharp + _weigh(candidates, refiner([compress(candidates), *context]) * strength)
        return Deblurred(sharp, _deblur_chroma(chroma, small_blur, weights[:, self.DRAFT_CANDIDATES :]), draft)


def _deconvolution_candidates(blurry: Tensor, sharp: Tensor, blur: Tensor, reach: Tensor) -> list[Tensor]:
    """What blurring the estimate again fails to explain, spread back along the blur."""
    residual = (blurry - reblur(sharp, blur)) * 2
    return [
        residual,
        sample_along(residual, blur, RESIDUAL_TAPS),
        _slopes(residual, blur, (-0.5, 0.5)),
        sharp - blurry,
        sample_along(sharp, blur, (-1.0, -0.125, 0.125, 1.0)) - sharp,
        fine_detail(sharp) * (reach - 1e-3).clamp(max=1),
    ]


def _deblur_chroma(chroma: Tensor, blur: Tensor, weights: Tensor) -> Tensor:
    """Works at half the luma's size whatever the subsampling, which is all the colour detail that blur leaves."""
    small = resize(chroma, size_of(blur))
    blue, red = sample_along(small, blur, CHROMA_TAPS).chunk(2, 1)
    correction = torch.cat([_weigh(blue - small[:, :1], weights), _weigh(red - small[:, 1:], weights)], 1)
    return chroma + resize(correction, size_of(chroma))
