"""What level 2 tells level 3. A blur shows the pace during the exposure, where flow shows only the mean over a frame.

Hands and bodies change pace within a frame. What left one frame fast and came to the next slowly was well past halfway.
"""

import torch
from torch import Tensor

from vsbin.models.sampling import resize_flow, size_of, warp
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import taps

PACES = taps("blur", "path", 0, 1) + taps("exposure", "shutter", 0, 1)
# In frames. A shorter blur is believed less, and no blur not at all.
TELLING_SHUTTER = 1 / 6


def extra_pace(given: Given, offset: int, way: Tensor, expected: Tensor) -> Tensor:
    """The velocity that blurred the frame at `offset`, less what flow led one to expect. `way` leads to that frame."""
    shutter = given("exposure", "shutter", offset)
    path = warp(resize_flow(given("blur", "path", offset), size_of(way)), way)
    return (path - expected * shutter) / shutter.clamp(min=TELLING_SHUTTER)


def no_blur(flows: Tensor) -> Outputs:
    nothing = torch.zeros_like(flows[:, :2])
    return {"path": nothing, "shutter": nothing[:, :1, :1, :1]}


@step(reads=taps("flow", "flows"), gives=("path", "shutter"))
def unblurred(given: Given) -> Outputs:
    """Stands for level 2 where that does not run."""
    return no_blur(given("flow", "flows"))
