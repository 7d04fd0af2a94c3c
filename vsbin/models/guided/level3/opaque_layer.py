"""Finds the pixels of an opaque second layer, such as credits. It has no weights.

Their strokes are too thin for a U-Net's weights, so each pixel is judged by itself: it lies on the layer if it stays
the same for four frames along the layer's motion.
"""

import torch
from torch import Tensor

from vsbin.models.guided.level3.pair import Pair
from vsbin.models.guided.level3.stillness import HALF_STILL, opacity
from vsbin.models.operators.gates import ramp, within
from vsbin.models.operators.sampling import broadly, gaussian, halve, resize, size_of, warp
from vsbin.models.steps import Given
from vsbin.stream.plan import SETTING, SMALL, taps

OPAQUE_READS = taps(SMALL, "luma", -1, 2) + taps("flow", "valid", -1, 1) + taps(SETTING, "time")
# The share of the motion residual that is constant where a layer starts to be believed, and where it is.
CONSTANT_SHARE = (0.35, 0.55)


def opaque_mask(given: Given, flow: Tensor, lumas: Pair, residuals: Pair, correction: Tensor) -> Tensor:
    """From 0 to 1. The lumas and motion residuals are warped by the layer's `flow`.

    `correction` is what taking the layer's pixel would change.
    """
    changes = lumas.gap.abs()
    for offset, interval, inner in zip((-1, 2), (-1, 1), lumas, strict=True):
        outer = warp(given(SMALL, "luma", offset), flow * (offset - given(SETTING, "time")))
        changes = changes.addcmul((outer - inner).abs(), given("flow", "valid", interval) / 2)
    # The bolder a stroke, the more its soft edges may change.
    is_constant = within(changes, HALF_STILL + correction.abs())
    # A background can be constant too, but it leaves no motion residual nearby.
    residual = residuals.early.abs() + residuals.late.abs()
    # And where the flow has merely failed, little of the residual round about is constant.
    energy = residual.square()
    energies = torch.cat([energy * within(changes, 0.01 + residual / 4), energy], 1)
    constant, total = gaussian(halve(halve(halve(energies))), 1.0).chunk(2, 1)
    is_layer = resize(ramp(constant / (total + 2e-4), *CONSTANT_SHARE), size_of(residual))
    return (is_constant * opacity(residual / 2 + broadly(residual)) * is_layer).detach()
