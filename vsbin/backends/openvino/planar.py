"""Filters for planes, made of OpenVINO's fast kernels.

Those want channels last, and a plane has one channel. So a row is taken as blocks of pixels, or as one block, with
the pixels for channels. That moves no memory, and a short filter becomes a convolution with a banded matrix.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.sampling import filtered, size_of

# Floats in the widest vector register.
LANES = 16


def in_blocks(image: Tensor, block: int) -> Tensor:
    """(planes, block, height, blocks a row), over the same memory."""
    height, width = size_of(image)
    return image.reshape(-1, height, width // block, block).permute(0, 3, 1, 2)


def from_blocks(blocks: Tensor, like: Tensor) -> Tensor:
    return blocks.permute(0, 2, 3, 1).reshape(*like.shape[:2], blocks.shape[2], -1)


def stencilled(image: Tensor, stencils: Tensor, strides: tuple[int, int] = (1, 1), more_rows: int = 0) -> Tensor:
    """`stencils` are (count, rows, columns), and their results lie side by side. Edges are repeated.

    `more_rows` are repeated above and below, for a filter down the columns that comes next.
    """
    count, rows, columns = stencils.shape
    places = math.gcd(size_of(image)[1] // strides[1], max(LANES // count // (2 if rows > 2 else 1), 2))
    block, overlap = places * strides[1], columns - strides[1]
    more_blocks = math.ceil(overlap / block)
    band = torch.zeros(places, count, rows, (1 + more_blocks) * block)
    for place in range(places):
        band[place, :, :, place * strides[1] : place * strides[1] + columns] = stencils
    weight = band.reshape(places * count, rows, -1, block).permute(0, 3, 1, 2)
    above = (rows - strides[0]) // 2 + more_rows
    if overlap or above:
        image = F.pad(image, (overlap // 2, more_blocks * block - overlap // 2, above, above), mode="replicate")
    return from_blocks(F.conv2d(in_blocks(image, block), weight, None, (strides[0], 1)), image)


def filtered_down(image: Tensor, taps: Tensor) -> Tensor:
    """With no padding."""
    return from_blocks(filtered(in_blocks(image, size_of(image)[1]), taps.view(1, 1, -1, 1)), image)


def stretched_down(image: Tensor, height: int) -> Tensor:
    columns = in_blocks(image, size_of(image)[1])
    return from_blocks(F.interpolate(columns, (height, 1), mode="bilinear", align_corners=False), image)


def interleaved(flow: Tensor) -> Tensor:
    """(batch, height, width, 2). A transpose takes as long as the sampling that needs it."""
    batch, _, height, width = flow.shape
    block = math.gcd(height * width, LANES // 2)
    weight = torch.eye(2 * block).view(2 * block, block, 2, 1)
    pairs = F.conv2d(in_blocks(flow.reshape(batch, 1, 2, -1), block), weight)
    return pairs.permute(0, 2, 3, 1).reshape(batch, height, width, 2)
