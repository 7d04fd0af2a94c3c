"""The occlusion fallback. Where motion cannot be followed, the nearer frame looks better than a double image."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.guided.output.grain import CELL
from vsbin.models.operators.gates import ramp
from vsbin.models.operators.sampling import gaussian, length, warp

# Of the difference between two frames, the share that warping leaves where it starts to fail, and where it has failed.
UNEXPLAINED = (0.6, 2 / 3)
# The same two, for the share of the flows that do not lead back to where they began.
INCONSISTENT = (0.12, 0.153)
# A fainter double image than this is hardly seen.
FAINT = 0.04


def fallback_mask(difference: Tensor, warped_difference: Tensor, flows: Tensor, layered: Tensor) -> Tensor:
    """From 0 to 1, at an eighth of the working size. Only a wide area counts, since every moving edge hides a strip.

    An area that is `layered` has two motions, and both were followed.
    """
    forward, backward = flows.chunk(2, 1)
    missed = length(forward + warp(backward, forward))
    inconsistent = F.avg_pool2d(missed / (missed + 3), 4)
    cells = torch.cat([F.avg_pool2d(each * each, CELL) for each in (difference, warped_difference)], 1)
    sizes = F.avg_pool2d(torch.sqrt(cells + 1e-8), int(cells.shape[2]) // int(inconsistent.shape[2]))
    before, after, inconsistent = gaussian(torch.cat([sizes, inconsistent], 1), 4).chunk(3, 1)
    lost = torch.minimum(ramp(after / (before + FAINT), *UNEXPLAINED), ramp(inconsistent, *INCONSISTENT))
    return lost * (1 - layered)
