"""What stands still in a moving picture: subtitles, scores and logos. It has no weights.

They are too thin for the flow, so each pixel is judged by itself. None of this depends on the new frame's time.
"""

from functools import reduce

import torch
from torch import Tensor

from vsbin.models.guided.level3.pair import Pair
from vsbin.models.operators.gates import residual_gate
from vsbin.models.operators.sampling import broadly, gaussian, halve, resize, size_of
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# A motion residual this strong counts as half opaque.
FAINT = 0.04
# A pixel that changes by this much from one frame to the next counts as half still.
HALF_STILL = 0.02
# The weights of the frames on one side in a mean over time, nearest first.
TAPER = (0.3, 0.28, 0.22, 0.14, 0.06)


def opacity(residual: Tensor) -> Tensor:
    return residual_gate(residual.square(), FAINT**2)


@step(
    reads=taps(SMALL, "luma", *range(1 - len(TAPER), 1 + len(TAPER)))
    + taps(SMALL, "chroma", 0, 1)
    + taps("motion_residual", "luma", 0, 1),
    gives=("still", "frozen", "means", "gate"),
)
def stillness(given: Given) -> Outputs:
    """Of the interval after the frame.

    still    from 0 to 1: over four frames; up to the earlier frame; from the later one on, as a new caption is
    frozen   1 where nothing changes at all, as in a letterbox
    means    of the frames before, and of those after. They keep even a translucent logo, and smear what moves
    gate     at half size: 0 where the two frames are the same, so that a network invents nothing there
    """
    sources = [given(SMALL, "luma", offset) for offset in (-1, 0, 1, 2)]
    before, during, after = (torch.cat(sources[1:], 1) - torch.cat(sources[:-1], 1)).abs().chunk(3, 1)
    recoloured = Pair.read(given, SMALL, "chroma").gap.abs().amax(1, keepdim=True)
    during = torch.maximum(during, resize(recoloured, size_of(during)))
    change = torch.maximum(torch.maximum(before, after), during)

    # A background is still as well, while something crosses it between two frames. But it leaves no motion residual.
    early, late = (residual.abs() for residual in Pair.read(given, "motion_residual", "luma"))
    # Where one stroke is carried onto another, only those nearby leave any.
    left = torch.cat([early + late, early, late], 1) + 2 * broadly(early + late)
    sides = [[given(SMALL, "luma", start + way * n) for n in range(len(TAPER))] for start, way in ((0, -1), (1, 1))]
    return {
        "still": opacity(left) / (1 + torch.cat([change, before, after], 1).square() / HALF_STILL**2),
        "frozen": (1 - 500 * change).relu(),
        "means": torch.cat([reduce(torch.add, map(torch.mul, side, TAPER)) for side in sides], 1),
        "gate": residual_gate(gaussian(halve(during), 1.4), 0.01),
    }
