"""Between amounts of light and the coding that the networks learned, with white at 1 in both.

Up to white that coding is video's usual gamma. Above it is a logarithm, so that a lamp at 1000 times white is only 3.
Each curve is odd, and so takes negative values too.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

GAMMA = 2.2
# Above white, the light grows by this many factors of e for each unit. With fewer, lamps ring; with more, they dim.
STEEPNESS = 3.5
# Added to the light, so that the curve has a finite slope at black.
FLARE = 1e-4
BLACK, WHITE = FLARE ** (1 / GAMMA), (1 + FLARE) ** (1 / GAMMA)


def from_light(light: Tensor) -> Tensor:
    logarithm = torch.log(light.abs() + FLARE)
    gamma_coded = (torch.exp(logarithm / GAMMA).clamp(max=WHITE) - BLACK) / (WHITE - BLACK)
    return (gamma_coded + (logarithm - math.log(1 + FLARE)).relu() / STEEPNESS) * _sign(light)


def to_light(coded: Tensor) -> Tensor:
    size = coded.abs()
    logarithm = torch.log(size.clamp(max=1) * (WHITE - BLACK) + BLACK) * GAMMA + (size - 1).relu() * STEEPNESS
    return (torch.exp(logarithm) - FLARE) * _sign(coded)


def compressed(samples: Tensor) -> Tensor:
    """Only the logarithm, for samples that are coded already up to white. Those stay exactly as they are."""
    return samples.clamp(-1, 1) * (1 + torch.log(samples.abs().clamp(min=1)) / STEEPNESS)


def expanded(coded: Tensor) -> Tensor:
    return coded.clamp(-1, 1) * torch.exp((coded.abs() - 1).relu() * STEEPNESS)


def from_hdr(steepness: float, coded: Tensor) -> Tensor:
    """The light, on a scale of its own. One curve is near enough to both PQ and HLG to average light by."""
    return (torch.exp(coded.abs() * steepness) - 1).square() * _sign(coded)


def to_hdr(steepness: float, light: Tensor) -> Tensor:
    return torch.log(1 + torch.sqrt(light.abs())) / steepness * _sign(light)


def transformed(matrix: NDArray[np.floating], planes: Sequence[Tensor]) -> list[Tensor]:
    """Three planes through a colour matrix."""
    return [planes[0] * first + planes[1] * second + planes[2] * third for first, second, third in matrix.tolist()]


def _sign(values: Tensor) -> Tensor:
    return (values > 0).float() * 2 - 1
