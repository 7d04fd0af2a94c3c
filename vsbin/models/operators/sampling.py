"""Warping and filtering that every back end can run.

Images are (batch, channels, height, width). A flow is (batch, 2, height, width): x then y, in pixels
of its own resolution. A bundle is several flows, one after the other along the channels. All of it stays in fp32,
since half precision cannot address a 4K frame.
"""

import math
from collections.abc import Callable, Sequence
from functools import wraps

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import handle_torch_function

from vsbin.models.operators.constants import constant, per_channel

# What `length` gives at rest. The floor keeps its gradient finite.
SHORTEST_LENGTH = 1e-3


def size_of(image: Tensor) -> tuple[int, int]:
    return int(image.shape[-2]), int(image.shape[-1])


def replaceable[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Lets a stand-in for the first tensor compute the same values in its own way, as with torch's own functions."""

    @wraps(function)
    def dispatch(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if isinstance(arguments[0], Tensor):
            return function(*arguments, **keywords)
        return handle_torch_function(dispatch, arguments[:1], *arguments, **keywords)

    return dispatch


@constant
def _pixel_centres(height: int, width: int) -> Tensor:
    """In grid_sample's coordinates, as (2, 1, height, width)."""
    axes = [torch.arange(1, 2 * side, 2, dtype=torch.float64) / side - 1 for side in (width, height)]
    return torch.stack(torch.meshgrid(axes, indexing="xy"))[:, None]


@constant
def _grid_steps(height: int, width: int, multiples: tuple[float, ...]) -> Tensor:
    """Multiples of one pixel in those coordinates, as (2, multiples, 1, 1)."""
    return torch.tensor([[2 * each / side for each in multiples] for side in (width, height)])[..., None, None]


def warp(image: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """The image at each pixel plus its flow, or each of a bundle. The result has the flow's size."""
    return sample_along(image, flow, (1.0,), mode)


@replaceable
def sample_along(
    image: Tensor, flow: Tensor, taps: Sequence[float], mode: str = "bilinear", bend: Tensor | None = None
) -> Tensor:
    """The image at several multiples of the flow, as channels: all taps of channel 0 come first.

    `bend` curves the path: it is added at the square of each multiple.
    """
    batch, size = int(image.shape[0]), size_of(flow)
    grid = _pixel_centres(flow, *size)
    for power, field in enumerate([flow] if bend is None else [flow, bend], 1):
        steps = _grid_steps(flow, *size, tuple(tap**power for tap in taps))
        grid = torch.addcmul(grid, field.reshape(-1, 2, 1, *size), steps)
    # The grids are stacked down the picture, so that one call samples them all.
    stacked = grid.reshape(batch, -1, 2, len(taps) * size[0], size[1]).permute(0, 1, 3, 4, 2).flatten(1, 2)
    return F.grid_sample(image, stacked, mode, "border", align_corners=False).reshape(batch, -1, *size)


@replaceable
def resize(image: Tensor, size: tuple[int, int]) -> Tensor:
    return image if size_of(image) == size else F.interpolate(image, size, mode="bilinear", align_corners=False)


def resize_flow(flow: Tensor, size: tuple[int, int]) -> Tensor:
    height, width = size_of(flow)
    if (height, width) == size:
        return flow
    return resize(flow * per_channel(flow, size[1] / width, size[0] / height), size)


def halve(image: Tensor) -> Tensor:
    height, width = size_of(image)
    return resize(image, (math.ceil(height / 2), math.ceil(width / 2)))


@replaceable
def combined(image: Tensor, rows: Tensor) -> Tensor:
    """Each row weighs the image's channels, and gives one."""
    return F.conv2d(image, rows[:, :, None, None])


@replaceable
def stencilled(plane: Tensor, stencils: Tensor, stride: int) -> Tensor:
    """A channel for each square stencil, at every `stride`th pixel. Edges are repeated."""
    return F.conv2d(F.pad(plane, (stencils.shape[-1] // 2,) * 4, mode="replicate"), stencils[:, None], stride=stride)


@replaceable
def planar(image: Tensor) -> Tensor:
    """The same image. After a matrix product, it tells the CPU back end to return to its own, faster kernels."""
    return image


def bell(sigma: float) -> list[float]:
    """A Gaussian's taps."""
    radius = math.ceil(2 * sigma)
    heights = [math.exp(-(x**2) / (2 * sigma**2)) for x in range(-radius, radius + 1)]
    return [height / sum(heights) for height in heights]


@constant
def _bell_kernels(sigma: float, channels: int) -> Tensor:
    return torch.tensor(bell(sigma)).repeat(channels, 1, 1, 1)


@replaceable
def gaussian(image: Tensor, sigma: float) -> Tensor:
    channels = int(image.shape[1])
    across = _bell_kernels(image, sigma, channels)
    padded = F.pad(image, (across.shape[3] // 2,) * 4, mode="replicate")
    return F.conv2d(F.conv2d(padded, across, groups=channels), across.view(channels, 1, -1, 1), groups=channels)


def broadly(image: Tensor) -> Tensor:
    """Close to a Gaussian blur of 3 pixels, and much cheaper."""
    return resize(gaussian(halve(image), 1.4), size_of(image))


def cross(distance: int) -> list[tuple[int, int]]:
    """Left, right, above and below."""
    return [(-distance, 0), (distance, 0), (0, -distance), (0, distance)]


def square(reach: int) -> list[tuple[int, int]]:
    """Every offset up to `reach` each way."""
    return [(x, y) for y in range(-reach, reach + 1) for x in range(-reach, reach + 1)]


@replaceable
def shifted(image: Tensor, offsets: Sequence[tuple[int, int]]) -> Tensor:
    """The image as seen at each offset, one after the other along the channels. A flow gives a bundle."""
    (height, width), reach = size_of(image), max(abs(step) for offset in offsets for step in offset)
    padded = F.pad(image, (reach,) * 4, mode="replicate")
    return torch.cat(
        [padded[..., reach + y : reach + y + height, reach + x : reach + x + width] for x, y in offsets], 1
    )


def gradient(image: Tensor) -> Tensor:
    """The slopes across, then the slopes down."""
    ahead, behind = shifted(image, [(1, 0), (0, 1), (-1, 0), (0, -1)]).chunk(2, 1)
    return (ahead - behind) * 0.5


def fine_detail(image: Tensor) -> Tensor:
    """Each pixel less the mean of its four neighbours."""
    return image - shifted(image, cross(1)).unflatten(1, (4, -1)).mean(1)


def length(flow: Tensor) -> Tensor:
    """Of a flow, or of each of a bundle."""
    return torch.sqrt(flow.square().unflatten(1, (-1, 2)).sum(2) + SHORTEST_LENGTH**2)


def distances(bundle: Tensor, flow: Tensor) -> Tensor:
    """From each flow of the bundle to this one."""
    return length((bundle.unflatten(1, (-1, 2)) - flow.unsqueeze(1)).flatten(1, 2))


def mix(bundle: Tensor, weights: Tensor) -> Tensor:
    """The sum of a bundle's flows, each weighted by one channel of `weights`."""
    return (bundle.unflatten(1, (-1, 2)) * weights.unsqueeze(2)).sum(1)


def weigh(candidates: Tensor, weights: Tensor) -> Tensor:
    """The sum of the channels, each weighted by one channel of `weights`, which may be smaller."""
    return (candidates * resize(weights, size_of(candidates))).sum(1, keepdim=True)


def enlarged(correction: Tensor, size: tuple[int, int]) -> Tensor:
    """Resizing softens, so the correction is sharpened first."""
    return resize(correction + fine_detail(correction) * 0.8, size)
