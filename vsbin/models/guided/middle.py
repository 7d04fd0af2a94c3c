"""Level 3 of the pyramid: how to make the frame at any time between two sharp ones."""

from collections.abc import Sequence

import torch
from torch import nn

from vsbin.models.flow import evenly_lit, overexposure, rematch
from vsbin.models.guided.blend import Blend
from vsbin.models.guided.both import Both
from vsbin.models.guided.glare import dimmed
from vsbin.models.guided.mend import Mender
from vsbin.models.guided.motion import Pair
from vsbin.models.guided.pace import PACES, extra_pace
from vsbin.models.sampling import fine_detail, gaussian, gradient, halve, length, mix, resize_flow, size_of, warp
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.models.unet import UNet, compress, compress_length
from vsbin.stream.plan import SETTING, taps


class MiddleLevel(nn.Module):
    CORRECTIONS = 6

    def __init__(self, widths: Sequence[int], is_coarse: bool, knows_pace: bool, mender: Mender | None) -> None:
        super().__init__()
        self.is_coarse, self.knows_pace, self.mender = is_coarse, knows_pace, mender
        # Each way gets a free step and a weight for each correction; then come the mix, and the weights of the paces.
        self.net = UNet(8, 2 * (self.CORRECTIONS + 2) + 4 + 4 * knows_pace, widths, carried=12 + 3 * knows_pace)

    def declare(self) -> list[Declared]:
        reads = taps("small_sharp", "luma", 0, 1) + taps(SETTING, "time") + Pair.reads(-1, 0, 1)
        reads += self.knows_pace * PACES

        @step(reads=reads + (self.mender.reads if self.mender else ()), gives=Blend._fields)
        def aim(given: Given) -> Outputs:
            exposure = overexposure(given("small_sharp", "luma"), given("small_sharp", "luma", 1))
            return dimmed(lambda dim: self(dim)._asdict(), given, exposure)

        return [aim]

    def forward(self, given: Given) -> Blend:
        first, second = lumas = Both(*evenly_lit(given("small_sharp", "luma"), given("small_sharp", "luma", 1)))
        time, (before, pair, after) = given(SETTING, "time"), (Pair.at(given, offset) for offset in (-1, 0, 1))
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
        left = rematch(early, late)

        bend = time * (1 - time) / 2
        corrections = [
            left / 2,
            gaining * bend * 2,
            to_gain * bend * 2,
            (warp(pair.flows[:, :2], -motion * time) - motion) / 2,
            (-warp(pair.flows[:, 2:], motion * (1 - time)) - motion) / 2,
            motion / 4,
        ]
        sizes = length(torch.cat([*corrections, gaining - to_gain], 1))
        differences = [disagreement, first - blend, second - blend, dx, dy]
        differences += [fine_detail(early), fine_detail(late)]
        cues = [compress(torch.cat(differences, 1)), compress(disagreement, 60).abs()]
        small = halve(blend)
        context = [compress_length(8 * sizes), compress(motion, 1), compress(pair.middle - small), small - 0.5]
        context.append(time.expand_as(small))
        if self.knows_pace:
            leaving = extra_pace(given, 0, -motion * time, motion - gaining / 2)
            arriving = extra_pace(given, 1, motion * (1 - time), motion + to_gain / 2)
            paces = [extra * moving * bend * 8 for extra in (-leaving, arriving)]
            shutter = given("exposure", "shutter")
            context += [compress_length(8 * length(torch.cat(paces, 1))), (2 * shutter).expand_as(small)]
        answer, features = self.net(cues, torch.cat(context, 1).detach())

        # What the network is free to invent fades out where the two frames are the same.
        change = gaussian(halve((first - second).abs()), 1.4)
        freedom = change / (change + 0.01)
        back, ahead, rest = answer.tensor_split([self.CORRECTIONS + 2, 2 * self.CORRECTIONS + 4], 1)
        to_first = -motion * time - left / 4 + mix(corrections, back[:, 2:]) + back[:, :2] * freedom
        to_second = motion * (1 - time) + left / 4 + mix(corrections, ahead[:, 2:]) + ahead[:, :2] * freedom
        if self.knows_pace:
            to_first, to_second = to_first + mix(paces, rest[:, 4:6]), to_second + mix(paces, rest[:, 6:])
        leaning = 3 * rest[:, :1] + torch.log(time / (1 - time))
        weights = torch.cat([torch.sigmoid(leaning), rest[:, 1:3] * 0.5, rest[:, 3:4] * freedom * 2], 1)
        untouched = torch.zeros_like(leaning)
        plain = Blend(to_first, to_second, weights, untouched, untouched)
        return self.mender(given, lumas, plain, leaning, features) if self.mender else plain
