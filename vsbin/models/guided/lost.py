"""Finds where motion cannot be followed. The nearer frame's content looks better there than a double image."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.guided.grain import CELL
from vsbin.models.sampling import gaussian, length, warp

# Of the difference between two frames, warping leaves more than this share where it fails.
UNEXPLAINED = 0.6
# A fainter double image than this is hardly seen.
FAINT = 0.04
# And more than this share of the flows do not lead back to where they began.
ASTRAY = 0.12


def lost_share(difference: Tensor, warped_difference: Tensor, flows: Tensor) -> Tensor:
    """From 0 to 1, at an eighth of the working size. Only a wide area counts, since every moving edge hides a strip."""
    forward, backward = flows.chunk(2, 1)
    missed = length(forward + warp(backward, forward))
    astray = F.avg_pool2d(missed / (missed + 3), 4)
    cells = torch.cat([F.avg_pool2d(each * each, CELL) for each in (difference, warped_difference)], 1)
    sizes = F.avg_pool2d(torch.sqrt(cells + 1e-8), int(cells.shape[2]) // int(astray.shape[2]))
    before, after, astray = gaussian(torch.cat([sizes, astray], 1), 4).chunk(3, 1)
    return torch.minimum((after / (before + FAINT) - UNEXPLAINED) * 15, (astray - ASTRAY) * 30).clamp(0, 1)
