"""How far a picture is from its truth. Each gives one number for each sample."""

from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.operators.sampling import gaussian

# Beyond about 45 dB a sample has nothing left to teach.
ERROR_FLOOR = 3e-5
# The Gaussians that part the bands of detail, and the energy below which a band counts as empty.
BAND_SIGMAS, EMPTY_BAND = (0.7, 1.4, 2.8), 2e-5


def squared_error(picture: Tensor, truth: Tensor) -> Tensor:
    return F.mse_loss(picture, truth, reduction="none").mean((1, 2, 3))


def decibels(error: Tensor) -> Tensor:
    """The logarithm lets an easy sample count as much as a hard one, as it does in a mean of PSNRs."""
    return 10 * torch.log10(error + ERROR_FLOOR)


def picture_error(picture: Mapping[str, Tensor], truth: Mapping[str, Tensor]) -> Tensor:
    """In dB, with luma and chroma weighted as an error in RGB would be."""
    luma, chroma = (squared_error(picture[plane], truth[plane]) for plane in ("luma", "chroma"))
    return decibels(luma + 2 * chroma)


def band_energies(luma: Tensor) -> Tensor:
    """The logarithm of the local energy in each band."""
    bands = [fine - coarse for fine, coarse in pairwise([luma, *(gaussian(luma, sigma) for sigma in BAND_SIGMAS)])]
    return torch.log(F.avg_pool2d(torch.cat(bands, 1).square(), 12, 4) + EMPTY_BAND)


def detail_error(luma: Tensor, truth: Tensor) -> Tensor:
    """Asks for as much detail as the truth has, and does not mind a sharp edge that is a pixel off.

    A squared error alone pays a network to blur whatever it is unsure of.
    """
    ours, theirs = band_energies(torch.cat([luma, truth])).chunk(2)
    return (ours - theirs).abs().mean((1, 2, 3))
