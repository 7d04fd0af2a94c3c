"""Level 3's step. Its first U-Net corrects level 1's flow for the time asked, and gives each frame's share."""

import torch
from torch import Tensor, nn

from vsbin.models.flow.lucas_kanade import residual_flow
from vsbin.models.guided.config import Config
from vsbin.models.guided.level1.intermediate_flow import Interval
from vsbin.models.guided.level3.acceleration import KERNEL_READS, extra_velocity
from vsbin.models.guided.level3.blend import Blend
from vsbin.models.guided.level3.pair import Pair
from vsbin.models.guided.level3.refinement import Refinement
from vsbin.models.operators.gain import evenly_lit, excess_gain, normalised
from vsbin.models.operators.gates import motion_gate
from vsbin.models.operators.sampling import (
    fine_detail,
    gradient,
    halve,
    length,
    mix,
    resize,
    resize_flow,
    size_of,
    warp,
)
from vsbin.models.operators.unet import UNet, compress, compress_length
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import SETTING, taps


class FlowAndMask(nn.Module):
    READS = taps("small_sharp", "luma chroma", 0, 1) + taps(SETTING, "time") + Interval.reads(-1, 0, 1) + KERNEL_READS
    CORRECTIONS = 6
    # For each flow, a free step and the corrections' weights; the four masks; then each flow's
    # weights of the accelerations, and of the flow that the chroma asks for.
    OUTPUTS = (2, CORRECTIONS, 2, CORRECTIONS, 1, 2, 1, 2, 2, 1, 1)

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.is_coarse = config.coarse_motion
        self.net = UNet(8, sum(self.OUTPUTS), config.mask_widths, carried=18)
        self.refinement = Refinement(config)

    def declare(self) -> list[Declared]:
        @step(reads=self.READS + Refinement.READS, gives=Blend._fields)
        def flow_and_mask(given: Given) -> Outputs:
            return normalised(self, given, excess_gain(*Pair.read(given, "small_sharp", "luma")))

        return [flow_and_mask]

    def forward(self, given: Given) -> Outputs:
        lumas = Pair(*evenly_lit(*Pair.read(given, "small_sharp", "luma")))
        return self.refinement(given, lumas, *self._first_pass(given, lumas))._asdict()

    def _first_pass(self, given: Given, lumas: Pair) -> tuple[Pair, Tensor, Tensor]:
        """A blend's flows and masks, of which the first is still a logit; and the U-Net's features."""
        time, intervals = given(SETTING, "time"), [Interval.after(given, offset) for offset in (-1, 0, 1)]
        if self.is_coarse:
            lumas, intervals = Pair(*map(halve, lumas)), [interval.halved() for interval in intervals]
        flow = warp(intervals[1].flow, intervals[1].flow * (0.5 - time))
        even = Pair.along(flow, time)
        warped = lumas.warped(even.detached().resized_flows(size_of(lumas.early)))
        # The sharp frames allow a better match than the blurry ones did.
        left = residual_flow(*warped)
        chromas = Pair(*(resize(each, size_of(flow)) for each in Pair.read(given, "small_sharp", "chroma")))
        chromas = chromas.warped(even.detached())
        colour_left = resize_flow(residual_flow(*chromas, damping=3e-5), size_of(flow)) / 2
        corrections, accelerations, jerk = _corrections(given, intervals, flow, left)

        picture, gap = torch.lerp(*warped, 0.5), warped.gap
        details = [gap, torch.cat(lumas, 1) - picture, gradient(picture), fine_detail(torch.cat(warped, 1))]
        small = halve(picture)
        context = [
            compress_length(8 * length(torch.cat([corrections, jerk], 1).detach())),
            compress(flow, 1),
            compress(intervals[1].middle - small),
            small - 0.5,
            time.expand_as(small),
            compress_length(8 * length(accelerations.detach())),
            (2 * given("kernel_shutter", "shutter")).expand_as(small),
            compress_length(8 * length(colour_left)),
            compress(chromas.gap, 60).abs(),
        ]
        cues = [compress(torch.cat(details, 1)), compress(gap, 60).abs()]
        answer, features = self.net(cues, torch.cat(context, 1).detach())

        gate, parts = resize(given("stillness", "gate"), size_of(flow)), answer.split(self.OUTPUTS, 1)
        step_back, back, step_ahead, ahead, lean, keep, soften, leaving, arriving, colour_back, colour_ahead = parts
        bundle, left = torch.cat([corrections, accelerations, colour_left], 1), left / 4
        back, ahead = torch.cat([back, leaving, colour_back], 1), torch.cat([ahead, arriving, colour_ahead], 1)
        to_first = (even.early - left + mix(bundle, back)).addcmul(step_back, gate)
        to_second = (even.late + left + mix(bundle, ahead)).addcmul(step_ahead, gate)
        masks = torch.cat([3 * lean + torch.log(time / (1 - time)), keep * 0.5, soften * (gate * 2)], 1)
        return Pair(to_first, to_second), masks, features


def _corrections(given: Given, intervals: list[Interval], flow: Tensor, left: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Bundles of corrections to an even motion: from the flows, and from the blur kernels. Then the jerk."""
    (before, interval, after), time = intervals, given(SETTING, "time")
    even = Pair.along(flow, time)
    # What has stopped stays put, however it moved before or moves next.
    moving = motion_gate(flow, 1 / 8)
    gained = (flow - warp(before.flow, flow * (-0.5 - time))) * (before.valid * moving)
    to_gain = (warp(after.flow, flow * (1.5 - time)) - flow) * (after.valid * moving)
    bend = time * (1 - time)
    corrections = [
        left / 2,
        gained * bend,
        to_gain * bend,
        (warp(interval.flows[:, :2], even.early) - flow) / 2,
        (warp(interval.flows[:, 2:], even.late) + flow) / -2,
        flow / 4,
    ]
    leaving = extra_velocity(given, 0, even.early, flow - gained / 2)
    arriving = extra_velocity(given, 1, even.late, flow + to_gain / 2)
    return torch.cat(corrections, 1), torch.cat([-leaving, arriving], 1) * (moving * (bend * 4)), gained - to_gain
