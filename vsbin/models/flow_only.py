"""model="flow": interpolation by optical flow alone, with no weights. It keeps the blur."""

import torch
from torch import Tensor

from vsbin.models.flow import are_apart, flow_both_ways
from vsbin.models.network import Network, Outputs
from vsbin.models.plans import Job, flow_plan
from vsbin.models.sampling import gaussian, resize, resize_flow, size_of, warp
from vsbin.stream.plan import Plan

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


class FlowInterpolator(Network):
    def plan(self, job: Job) -> Plan:
        return flow_plan(job)

    def step_flow(self, first: Tensor, second: Tensor) -> Outputs:
        return flow_both_ways(first, second), are_apart(first, second)

    def step_between(
        self, first: Tensor, first_chroma: Tensor, second: Tensor, second_chroma: Tensor, time: Tensor, flows: Tensor
    ) -> Outputs:
        forward, backward = flows[:, :2], flows[:, 2:]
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

        return blend(first, second), blend(first_chroma, second_chroma)
