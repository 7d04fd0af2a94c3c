"""Level 3 of the pyramid: the frame at any time between two sharp ones."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vsbin.models.flow import mix, solve
from vsbin.models.guided.motion import Pair
from vsbin.models.sampling import (
    fine_detail,
    gaussian,
    gradient,
    halve,
    length,
    resize,
    resize_flow,
    size_of,
    warp,
)
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.models.unet import UNet, compress, compress_length
from vsbin.stream.plan import PICTURE, SETTING, taps


class Blend(NamedTuple):
    """How to make a new frame from two others. All at a fraction of the luma's size."""

    to_first: Tensor
    to_second: Tensor
    weights: Tensor  # the second frame's share; each frame's share unwarped; softening

    def apply(self, first: Tensor, second: Tensor) -> Tensor:
        """Works on planes of any size, so chroma is never resampled."""
        size = size_of(first)
        early = warp(first, resize_flow(self.to_first, size), "bicubic")
        late = warp(second, resize_flow(self.to_second, size), "bicubic")
        share, keep_first, keep_second, soften = resize(self.weights, size).chunk(4, 1)
        blend = early + share * (late - early)
        return blend + keep_first * (first - blend) + keep_second * (second - blend) - soften * fine_detail(blend)


class MiddleLevel(nn.Module):
    CORRECTIONS = 6

    def __init__(self, widths: Sequence[int], is_coarse: bool) -> None:
        super().__init__()
        self.is_coarse = is_coarse
        self.net = UNet(8, 2 * (self.CORRECTIONS + 2) + 4, widths, carried=12)

    def declare(self) -> list[Declared]:
        @step(reads=taps("sharp", "luma chroma", 0, 1) + taps(SETTING, "time") + Pair.reads(-1, 0, 1), gives=PICTURE)
        def between(given: Given) -> Outputs:
            pairs = (Pair.at(given, offset) for offset in (-1, 0, 1))
            blend = self(given("sharp", "luma"), given("sharp", "luma", 1), *pairs, given(SETTING, "time"))
            return {plane: blend.apply(given("sharp", plane), given("sharp", plane, 1)) for plane in PICTURE}

        return [between]

    def forward(self, first: Tensor, second: Tensor, before: Pair, pair: Pair, after: Pair, time: Tensor) -> Blend:
        if self.is_coarse:
            first, second = halve(first), halve(second)
            before, pair, after = before.halved(), pair.halved(), after.halved()
        size = size_of(first)
        motion = warp(pair.motion, pair.motion * (0.5 - time))
        # What has stopped stays put, however it moved before or moves next.
        moving = ((length(motion.detach()) - 1e-3) * 8).clamp(max=1)
        gaining = (motion - warp(before.motion, -motion * (0.5 + time))) * before.apart * moving
        to_gain = (warp(after.motion, motion * (1.5 - time)) - motion) * after.apart * moving

        full = resize_flow(motion, size)
        early, late = warp(first, -full * time), warp(second, full * (1 - time))
        blend, disagreement = (early + late) / 2, late - early
        dx, dy = gradient(blend)
        # The sharp frames allow a better match than the blurry ones did.
        terms = torch.cat([dx * dx, dx * dy, dy * dy, dx * disagreement, dy * disagreement], 1)
        sums = gaussian(halve(terms.detach()), 1.0)
        rematch = (-0.5 * solve(sums[:, :3], sums[:, 3:], 1e-4)).clamp(-1, 1)

        bend = time * (1 - time) / 2
        corrections = [
            rematch / 2,
            gaining * bend * 2,
            to_gain * bend * 2,
            (warp(pair.flows[:, :2], -motion * time) - motion) / 2,
            (-warp(pair.flows[:, 2:], motion * (1 - time)) - motion) / 2,
            motion / 4,
        ]
        sizes = torch.cat([length(vector) for vector in (*corrections, gaining - to_gain)], 1)
        differences = [disagreement, first - blend, second - blend, dx, dy]
        differences += [fine_detail(early), fine_detail(late)]
        cues = [compress(torch.cat(differences, 1)), compress(disagreement, 60).abs()]
        small = halve(blend)
        context = [compress_length(8 * sizes), compress(motion, 1), compress(pair.middle - small), small - 0.5]
        answer, _ = self.net(cues, torch.cat([*context, time.expand_as(small)], 1).detach())

        # What the network is free to invent fades out where the two frames are the same.
        change = gaussian(halve((first - second).abs()), 1.4)
        freedom = change / (change + 0.01)
        back, ahead, rest = answer.split([self.CORRECTIONS + 2, self.CORRECTIONS + 2, 4], 1)
        to_first = -motion * time - rematch / 4 + mix(corrections, back[:, 2:]) + back[:, :2] * freedom
        to_second = motion * (1 - time) + rematch / 4 + mix(corrections, ahead[:, 2:]) + ahead[:, :2] * freedom
        share = torch.sigmoid(3 * rest[:, :1] + torch.log(time / (1 - time)))
        return Blend(to_first, to_second, torch.cat([share, rest[:, 1:3] * 0.5, rest[:, 3:] * freedom * 2], 1))
