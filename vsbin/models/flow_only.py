"""model="flow": interpolation by optical flow alone, with no weights. It keeps the blur."""

import torch
from torch import Tensor

from vsbin.errors import Refusal
from vsbin.models.flow.step import flow_step
from vsbin.models.interface import Network
from vsbin.models.operators.sampling import gaussian, resize, resize_flow, size_of, warp
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import FRAME, PICTURE, SETTING, SMALL, Job, Plan, taps

ALPHA = 0.01
BETA = 0.5
# What a side that fails the check still counts for. Where both fail, they blend as if both had passed.
DISTRUSTED = 0.05


def _squared(flow: Tensor) -> Tensor:
    return (flow * flow).sum(1, keepdim=True)


def is_consistent(there: Tensor, back: Tensor) -> Tensor:
    """The forward-backward check: 1 where a flow and its reverse return to their start.

    The flows are at half size, and BETA is in square pixels of the full frame.
    """
    returning = warp(back, there)
    return (4 * _squared(there + returning) < ALPHA * 4 * (_squared(there) + _squared(returning)) + BETA).float()


@step(reads=taps(FRAME, "luma chroma", 0, 1) + taps(SETTING, "time") + taps("flow", "flows"), gives=PICTURE)
def synthesis(given: Given) -> Outputs:
    time, (forward, backward) = given(SETTING, "time"), given("flow", "flows").chunk(2, 1)
    # Each flow and its verdict are read where the new frame's pixel stood in that flow's own frame.
    seen_first = warp(torch.cat([forward, is_consistent(forward, backward)], 1), -forward * time)
    seen_second = warp(torch.cat([-backward, is_consistent(backward, forward)], 1), -backward * (1 - time))
    first_weight = (1 - time) * (gaussian(seen_first[:, 2:], 1.0) + DISTRUSTED)
    second_weight = time * (gaussian(seen_second[:, 2:], 1.0) + DISTRUSTED)
    trust = second_weight / (first_weight + second_weight)
    motion = seen_first[:, :2] + trust * (seen_second[:, :2] - seen_first[:, :2])

    def blend(early: Tensor, late: Tensor) -> Tensor:
        full = resize_flow(motion, size_of(early))
        early, late = warp(early, -full * time, "bicubic"), warp(late, full * (1 - time), "bicubic")
        return early + resize(trust, size_of(early)) * (late - early)

    return {plane: blend(given(FRAME, plane), given(FRAME, plane, 1)) for plane in PICTURE}


class FlowInterpolator(Network):
    def declare(self) -> list[Declared]:
        return [flow_step, synthesis]

    def plan(self, job: Job) -> Plan:
        if job.shutter_given:
            raise Refusal('model="flow" does not deblur, so it has no use for shutter; leave shutter out')
        return self.planned(links={SMALL: FRAME}, at_source=FRAME, between="synthesis", size_multiple=16)
