"""Alpha moves with its colour. What every model needs for that; nothing here has weights.

The steps that find motion read a guide in place of the luma: luma mixed with alpha, so that a shape of flat colour
still shows how it moves. Colour and alpha then take the same motion, but for the paper's model, whose colour has no
flow. A clip with no alpha runs none of this.

Takes   luma and alpha (1, H, W)
Gives   a guide, as luma (1, H, W)
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from vsbin.colour import guide_of
from vsbin.models.operators.gates import is_valid_pair, ramp
from vsbin.models.operators.sampling import gaussian
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# A source frame's `alpha`, whole and at the working size; and its guide, as `luma`.
ALPHA_FRAME, SMALL_ALPHA, GUIDE = "alpha_frame", "small_alpha", "guide"


@step(reads=taps(SMALL, "luma") + taps(SMALL_ALPHA, "alpha"), gives=("luma",), name=GUIDE)
def guide(given: Given) -> Outputs:
    return {"luma": guide_of(given(SMALL, "luma"), given(SMALL_ALPHA, "alpha").clamp(0, 1))}


def unless_still(moved: Tensor, sources: Sequence[Tensor], warped: Sequence[Tensor], time: Tensor) -> Tensor:
    """A matte may stand still while the colour moves behind it. There the sources agree, until they are warped.

    They also agree where a small thing passes between them, but then the warped ones both show it.
    """
    (early, late), (first, second) = sources, warped
    doubt = (first - second).abs() - (first + second - early - late).abs() * 0.6 - 20 * (late - early).abs()
    is_still = torch.maximum(ramp(gaussian(doubt, 1.4), 0, 1e-3), 1 - is_valid_pair(early, late))
    return moved.lerp(early.lerp(late, time), is_still)
