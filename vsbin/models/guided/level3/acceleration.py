"""A blur shows the speed during the exposure, where flow shows only the mean over a frame.

Hands and bodies change speed within a frame. What left one frame fast and reached the next slowly was past halfway.
"""

import torch
from torch import Tensor

from vsbin.models.operators.sampling import resize_flow, size_of, warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import taps

KERNEL_READS = taps("kernel", "path", 0, 1) + taps("kernel_shutter", "shutter", 0, 1)
# In frames. A shorter blur is believed less, and no blur not at all.
TRUSTED_SHUTTER = 1 / 6


def extra_velocity(given: Given, offset: int, flow: Tensor, expected: Tensor) -> Tensor:
    """The velocity that blurred the frame at `offset`, less the expected one. `flow` leads to that frame."""
    shutter = given("kernel_shutter", "shutter", offset)
    path = warp(resize_flow(given("kernel", "path", offset), size_of(flow)), flow)
    return (path - expected * shutter) / shutter.clamp(min=TRUSTED_SHUTTER)


@step(reads=taps("flow", "flows"), gives=("path", "shutter"))
def no_blur(given: Given) -> Outputs:
    """Stands for level 2's kernel where that level does not run."""
    nothing = torch.zeros_like(given("flow", "flows")[:, :2])
    return {"path": nothing, "shutter": nothing[:, :1, :1, :1]}
