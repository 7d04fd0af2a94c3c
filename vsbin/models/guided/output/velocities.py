"""How a frame's pixels may be moving, for output_shutter: bundles at half the working size, in pixels a frame."""

import torch

from vsbin.models.guided.context import FrameMotion
from vsbin.models.operators.sampling import warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import taps


@step(reads=taps("flow_and_mask", "to_first to_second") + taps("second_layer", "flows"), gives=("velocities",))
def velocities(given: Given) -> Outputs:
    """Of a new frame: level 3's, then the second layer's."""
    own = given("flow_and_mask", "to_second") - given("flow_and_mask", "to_first")
    return {"velocities": torch.cat([own, given("second_layer", "flows")[:, 2:]], 1)}


@step(reads=FrameMotion.READS + taps("second_layer", "flows"), gives=("velocities",))
def source_velocities(given: Given) -> Outputs:
    """Of a source frame. The second layer's is found halfway to the next frame, so it is read from there."""
    layer = given("second_layer", "flows")[:, 2:]
    return {"velocities": torch.cat([FrameMotion(given).velocity, warp(layer, layer / 2)], 1)}
