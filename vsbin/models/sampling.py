"""Warping and filtering that every back end can run.

Images are (batch, channels, height, width). A flow is (batch, 2, height, width): x then y, in pixels
of its own resolution. All of it stays in fp32, since half precision cannot address a 4K frame.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor
from torch.nn import functional as F


def size_of(image: Tensor) -> tuple[int, int]:
    return int(image.shape[-2]), int(image.shape[-1])


_shared_centres: ContextVar[dict[tuple[int, int], Tensor]] = ContextVar("shared_centres")


@contextmanager
def sharing_grids() -> Iterator[None]:
    """Within it, all warps of one size use one grid. Otherwise each makes its own."""
    token = _shared_centres.set({})
    try:
        yield
    finally:
        _shared_centres.reset(token)


def is_export() -> bool:
    return torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]


def _pixel_centres(like: Tensor, size: tuple[int, int]) -> Tensor:
    """Where each pixel lies in grid_sample's coordinates, as rows of x, y, x, y."""
    height, width = size
    shared = _shared_centres.get({})
    if (height, width) not in shared:
        across = like.new_tensor([[(2 * x + 1) / width - 1, 0] for x in range(width)]).view(1, 1, 1, -1)
        down = like.new_tensor([(2 * y + 1) / height - 1 for y in range(height)]).view(1, 1, -1, 1)
        # A grid that seems to depend on the input is not folded into a full-size constant for every warp.
        down = down + like.detach()[:1, :1, :1, :1] * 0
        shared[height, width] = across + down * like.new_tensor([0, 1] * width)
    return shared[height, width]


def warp(image: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """The image at each pixel plus its flow. The result has the flow's size."""
    return sample_along(image, flow, (1.0,), mode)


def sample_along(
    image: Tensor, flow: Tensor, taps: Sequence[float], mode: str = "bilinear", bend: Tensor | None = None
) -> Tensor:
    """The image at several multiples of the flow, as channels: all taps of channel 0 come first.

    `bend` curves the path: it is added at the square of each multiple.
    """
    height, width = size_of(flow)
    pixel = flow.new_tensor([2 / width, 2 / height] * width)

    def steps(field: Tensor, multiples: Sequence[float]) -> Tensor:
        # With five axes or fewer, OpenVINO may pad the second to sixteen channels.
        rows = field.permute(0, 2, 3, 1).reshape(1, 1, -1, 1, height, width * 2)
        return rows * (flow.new_tensor(multiples).view(-1, 1, 1) * pixel)

    grid = steps(flow, taps) + _pixel_centres(flow, (height, width))
    if bend is not None:
        grid = grid + steps(bend, [tap * tap for tap in taps])
    # Taps are stacked down the picture, so that one call samples them all.
    samples = F.grid_sample(image, grid.reshape(-1, len(taps) * height, width, 2), mode, "border", align_corners=False)
    return samples.reshape(-1, int(image.shape[1]) * len(taps), height, width)


def resize(image: Tensor, size: tuple[int, int]) -> Tensor:
    if size_of(image) == size:
        return image
    if not is_export():
        return F.interpolate(image, size, mode="bilinear", align_corners=False)
    # The same values. OpenVINO's own resize takes up to seven times as long on a few channels.
    grid = _pixel_centres(image, size).reshape(1, *size, 2)
    planes = F.grid_sample(image.reshape(1, -1, *size_of(image)), grid, "bilinear", "border", align_corners=False)
    return planes.reshape(-1, int(image.shape[1]), *size)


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
    if not is_export():
        return _filter(_filter(padded, kernel.view(1, 1, 1, -1)), kernel.view(1, 1, -1, 1))
    # OpenVINO filters fast only with channels last. Taking columns for channels gives it that, with no copy.
    height, width = size_of(padded)
    for depth, breadth in ((height, width), (width, height - 2 * radius)):
        columns = padded.reshape(-1, depth, 1, breadth).permute(0, 3, 1, 2)
        rows = _filter(columns, kernel.view(1, 1, -1, 1)).permute(0, 2, 3, 1)
        padded = rows.reshape(-1, int(image.shape[1]), depth - 2 * radius, breadth).transpose(2, 3)
    return padded


def broadly(image: Tensor) -> Tensor:
    """Close to a Gaussian blur of 3 pixels, and much cheaper."""
    return resize(gaussian(halve(image), 1.4), size_of(image))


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
