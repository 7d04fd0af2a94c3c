"""Warping and filtering that every back end can run.

Images are (batch, channels, height, width). A flow is (batch, 2, height, width): x then y, in pixels
of its own resolution. All of it stays in fp32, since half precision cannot address a 4K frame.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def size_of(image: Tensor) -> tuple[int, int]:
    return int(image.shape[-2]), int(image.shape[-1])


def _pixel_centres(like: Tensor) -> Tensor:
    """Where each pixel lies in grid_sample's coordinates, as (height, width, 2)."""
    height, width = size_of(like)
    across, down = ((torch.arange(side, device=like.device) * 2.0 + (1 - side)) / side for side in (width, height))
    return across.view(1, width, 1) * like.new_tensor([1, 0]) + down.view(height, 1, 1) * like.new_tensor([0, 1])


def _grid_offsets(flow: Tensor) -> Tensor:
    height, width = size_of(flow)
    return (flow * flow.new_tensor([2 / width, 2 / height]).view(1, 2, 1, 1)).permute(0, 2, 3, 1)


def warp(image: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """The image at each pixel plus its flow. The result has the flow's size."""
    grid = _pixel_centres(flow) + _grid_offsets(flow)
    return F.grid_sample(image, grid, mode, "border", align_corners=False)


def sample_along(image: Tensor, flow: Tensor, taps: Sequence[float], mode: str = "bilinear") -> Tensor:
    """The image at several multiples of the flow, as channels: all taps of channel 0 come first."""
    height, width = size_of(flow)
    rows = _grid_offsets(flow).reshape(-1, 1, height, width * 2)
    grid = _pixel_centres(flow).view(1, 1, height, width * 2) + rows * flow.new_tensor(taps).view(1, -1, 1, 1)
    # Taps are stacked down the picture, so that one call samples them all.
    stacked = grid.reshape(-1, len(taps) * height, width, 2)
    samples = F.grid_sample(image, stacked, mode, "border", align_corners=False)
    return samples.reshape(-1, int(image.shape[1]) * len(taps), height, width)


def resize(image: Tensor, size: tuple[int, int]) -> Tensor:
    if size_of(image) == size:
        return image
    return F.interpolate(image, size, mode="bilinear", align_corners=False)


def resize_flow(flow: Tensor, size: tuple[int, int]) -> Tensor:
    height, width = size_of(flow)
    if (height, width) == size:
        return flow
    return resize(flow * flow.new_tensor([size[1] / width, size[0] / height]).view(1, 2, 1, 1), size)


def halve(image: Tensor) -> Tensor:
    height, width = size_of(image)
    return resize(image, (math.ceil(height / 2), math.ceil(width / 2)))


def _filter(image: Tensor, kernel: Tensor) -> Tensor:
    channels = int(image.shape[1])
    return F.conv2d(image, kernel.expand(channels, 1, -1, -1).contiguous(), groups=channels)


def gaussian(image: Tensor, sigma: float) -> Tensor:
    radius = math.ceil(2 * sigma)
    bell = [math.exp(-(x**2) / (2 * sigma**2)) for x in range(-radius, radius + 1)]
    kernel = image.new_tensor([value / sum(bell) for value in bell])
    padded = F.pad(image, (radius,) * 4, mode="replicate")
    return _filter(_filter(padded, kernel.view(1, 1, 1, -1)), kernel.view(1, 1, -1, 1))


def neighbours(image: Tensor, distance: int) -> list[Tensor]:
    """The image as seen `distance` pixels to the left, right, above and below."""
    height, width = size_of(image)
    padded = F.pad(image, (distance,) * 4, mode="replicate")
    corners = ((distance, 0), (distance, 2 * distance), (0, distance), (2 * distance, distance))
    return [padded[:, :, y : y + height, x : x + width] for y, x in corners]


def gradient(image: Tensor) -> tuple[Tensor, Tensor]:
    left, right, above, below = neighbours(image, 1)
    return (right - left) * 0.5, (below - above) * 0.5


def fine_detail(image: Tensor) -> Tensor:
    left, right, above, below = neighbours(image, 1)
    return image - (left + right + above + below) * 0.25


def length(flow: Tensor) -> Tensor:
    x, y = flow[:, :1], flow[:, 1:]
    # The floor keeps the gradient finite where nothing moves.
    return torch.sqrt(x * x + y * y + 1e-6)
