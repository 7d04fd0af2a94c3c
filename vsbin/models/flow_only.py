"""model="flow": interpolation by optical flow alone, with no weights. It keeps the blur."""

from dataclasses import replace

import torch
from torch import Tensor

from vsbin.errors import Refusal
from vsbin.models.alpha import ALPHA_FRAME, GUIDE, unless_still
from vsbin.models.flow.step import OpticalFlow
from vsbin.models.interface import Network
from vsbin.models.operators.sampling import gaussian, resize, resize_flow, size_of, warp
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import FRAME, PICTURE, SETTING, SMALL, Job, Plan, taps
from vsbin.stream.source import ALPHA

# The forward-backward check allows this share of the motion, and this many square pixels.
RELATIVE_MISS, ABSOLUTE_MISS = 0.01, 0.5
# What a side that fails the check still counts for. Where both fail, they blend as if both had passed.
DISTRUSTED = 0.05


def _squared(flow: Tensor) -> Tensor:
    return (flow * flow).sum(1, keepdim=True)


def is_consistent(there: Tensor, back: Tensor) -> Tensor:
    """The forward-backward check: 1 where a flow and its reverse return to their start.

    The flows are at half size, and a miss is in square pixels of the full frame.
    """
    returning = warp(back, there)
    return (
        4 * _squared(there + returning) < RELATIVE_MISS * 4 * (_squared(there) + _squared(returning)) + ABSOLUTE_MISS
    ).float()


MOTION_READS = taps(SETTING, "time") + taps("flow", "flows")


def _motion(given: Given) -> tuple[Tensor, Tensor]:
    """The flow through each pixel of the new frame, and the second source's share of it. Both are at half size."""
    time, (forward, backward) = given(SETTING, "time"), given("flow", "flows").chunk(2, 1)
    # Each flow and its verdict are read where the new frame's pixel stood in that flow's own frame.
    seen_first = warp(torch.cat([forward, is_consistent(forward, backward)], 1), -forward * time)
    seen_second = warp(torch.cat([-backward, is_consistent(backward, forward)], 1), -backward * (1 - time))
    first_weight = (1 - time) * (gaussian(seen_first[:, 2:], 1.0) + DISTRUSTED)
    second_weight = time * (gaussian(seen_second[:, 2:], 1.0) + DISTRUSTED)
    trust = second_weight / (first_weight + second_weight)
    return seen_first[:, :2] + trust * (seen_second[:, :2] - seen_first[:, :2]), trust


@step(reads=MOTION_READS, gives=("velocities",))
def velocities(given: Given) -> Outputs:
    return {"velocities": _motion(given)[0]}


@step(reads=taps("flow", "flows"), gives=("velocities",))
def source_velocities(given: Given) -> Outputs:
    return {"velocities": given("flow", "flows")[:, :2]}


def _blended(early: Tensor, late: Tensor, motion: Tensor, trust: Tensor, time: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The new plane, and the two warped ones."""
    full = resize_flow(motion, size_of(early))
    early, late = warp(early, -full * time, "bicubic"), warp(late, full * (1 - time), "bicubic")
    return early + resize(trust, size_of(early)) * (late - early), [early, late]


@step(reads=taps(FRAME, "luma chroma", 0, 1) + MOTION_READS, gives=PICTURE)
def synthesis(given: Given) -> Outputs:
    how = *_motion(given), given(SETTING, "time")
    return {plane: _blended(given(FRAME, plane), given(FRAME, plane, 1), *how)[0] for plane in PICTURE}


@step(reads=taps(ALPHA_FRAME, "alpha", 0, 1) + MOTION_READS, gives=("alpha",))
def alpha_synthesis(given: Given) -> Outputs:
    early, late, time = given(ALPHA_FRAME, "alpha"), given(ALPHA_FRAME, "alpha", 1), given(SETTING, "time")
    moved, warped = _blended(early, late, *_motion(given), time)
    return {"alpha": unless_still(moved, [early, late], warped, time)}


class FlowInterpolator(Network):
    def declare(self) -> list[Declared]:
        return [*OpticalFlow(matcher_width=0).declare(), synthesis, velocities, source_velocities, alpha_synthesis]

    def with_alpha(self, plan: Plan) -> Plan:
        plan = plan.rerouted({"flow"}, "luma", {SMALL: GUIDE})
        return replace(plan, links={**plan.links, ALPHA.sharp: ALPHA_FRAME, ALPHA.new: alpha_synthesis.name})

    def plan(self, job: Job) -> Plan:
        if job.shutter_given:
            raise Refusal('model="flow" does not deblur, so it has no use for shutter; leave shutter out')
        return self.planned(links={SMALL: FRAME}, at_source=FRAME, between="synthesis", size_multiple=16)
