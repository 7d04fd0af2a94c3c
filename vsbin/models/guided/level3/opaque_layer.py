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


def opaque_masks(given: Given, flow: Tensor, lumas: Pair, residuals: Pair, correction: Tensor) -> tuple[Tensor, Tensor]:
    """The layer's pixels; and at an eighth of the size, the areas that have a layer. Both are from 0 to 1.

    The lumas and motion residuals are warped by the layer's `flow`. `correction` is what taking the layer's pixel
    would change.
    """
    before, after = (
        (warp(given(SMALL, "luma", offset), flow * (offset - given(SETTING, "time"))) - inner).abs()
        for offset, inner in zip((-1, 2), lumas, strict=True)
    )
    during = lumas.gap.abs()
    # On one side a pixel may be out of the frame. And the bolder a stroke, the more its soft edges may change.
    is_constant = within(during + torch.minimum(before, after), HALF_STILL + correction.abs())
    # A background can be constant too, but it leaves no motion residual nearby.
    residual = residuals.early.abs() + residuals.late.abs()
    # And where the flow has merely failed, little of the residual round about is constant.
    changes = during + (before * given("flow", "valid", -1) + after * given("flow", "valid", 1)) / 2
    energy = residual.square()
    energies = torch.cat([energy * within(changes, 0.01 + residual / 4), energy], 1)
    constant, total = gaussian(halve(halve(halve(energies))), 4).chunk(2, 1)
    is_layer = ramp(constant / (total + 2e-4), *CONSTANT_SHARE)
    return is_constant * opacity(residual / 2 + broadly(residual)) * resize(is_layer, size_of(residual)), is_layer
