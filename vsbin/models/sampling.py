"""Warping and filtering that every back end can run.

Images are (batch, channels, height, width). A flow is (batch, 2, height, width): x then y, in pixels
of its own resolution. A bundle is several flows, one after the other along the channels. All of it stays in fp32,
since half precision cannot address a 4K frame.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import handle_torch_function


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


def replaceable[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Lets a stand-in for the first tensor compute the same values in its own way, as with torch's own functions."""

    @wraps(function)
    def dispatch(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if isinstance(arguments[0], Tensor):
            return function(*arguments, **keywords)
        return handle_torch_function(dispatch, arguments[:1], *arguments, **keywords)

    return dispatch


def axis_centres(side: int, like: Tensor) -> Tensor:
    """Where the pixels along one side lie in grid_sample's coordinates."""
    return (torch.arange(1, 2 * side, 2, dtype=torch.float64, device=like.device) / side - 1).to(like.dtype)


def pixel_centres(like: Tensor, size: tuple[int, int]) -> Tensor:
    """Of all pixels, as rows of x, y, x, y."""
    shared = _shared_centres.get({})
    if size not in shared:
        down, across = torch.meshgrid([axis_centres(side, like) for side in size], indexing="ij")
        shared[size] = torch.stack([across, down], 2).flatten(1)
    return shared[size]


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
    height, width = size_of(flow)
    pixel = flow.new_tensor([2 / width, 2 / height]).repeat(width)

    def steps(field: Tensor, multiples: Sequence[float]) -> Tensor:
        rows = field.reshape(-1, 2, height, width).permute(0, 2, 3, 1).reshape(-1, 1, height, width * 2)
        return rows * (flow.new_tensor(multiples).view(-1, 1, 1) * pixel)

    grid = steps(flow, taps) + pixel_centres(flow, (height, width))
    if bend is not None:
        grid = grid + steps(bend, [tap * tap for tap in taps])
    return sampled(image, grid, (height, width), mode)


def sampled(image: Tensor, grids: Tensor, size: tuple[int, int], mode: str) -> Tensor:
    """The grids are stacked down the picture, so that one call samples them all."""
    batch = int(image.shape[0])
    samples = F.grid_sample(image, grids.reshape(batch, -1, size[1], 2), mode, "border", align_corners=False)
    return samples.reshape(batch, -1, *size)


@replaceable
def resize(image: Tensor, size: tuple[int, int]) -> Tensor:
    return image if size_of(image) == size else F.interpolate(image, size, mode="bilinear", align_corners=False)


def resize_flow(flow: Tensor, size: tuple[int, int]) -> Tensor:
    height, width = size_of(flow)
    if (height, width) == size:
        return flow
    return resize(flow * flow.new_tensor([size[1] / width, size[0] / height]).view(1, 2, 1, 1), size)


def halve(image: Tensor) -> Tensor:
    height, width = size_of(image)
    return resize(image, (math.ceil(height / 2), math.ceil(width / 2)))


def filtered(image: Tensor, kernel: Tensor) -> Tensor:
    """Each channel with the same kernel, and no padding."""
    channels = int(image.shape[1])
    return F.conv2d(image, kernel.expand(channels, 1, -1, -1).contiguous(), groups=channels)


@replaceable
def combined(image: Tensor, rows: Tensor) -> Tensor:
    """Each row weighs the image's channels, and gives one."""
    return F.conv2d(image, rows[:, :, None, None])


@replaceable
def stencilled(plane: Tensor, stencils: Tensor, stride: int) -> Tensor:
    """A channel for each square stencil, at every `stride`th pixel. Edges are repeated."""
    return F.conv2d(F.pad(plane, (stencils.shape[-1] // 2,) * 4, mode="replicate"), stencils[:, None], stride=stride)


def bell(sigma: float) -> list[float]:
    radius = math.ceil(2 * sigma)
    heights = [math.exp(-(x**2) / (2 * sigma**2)) for x in range(-radius, radius + 1)]
    return [height / sum(heights) for height in heights]


@replaceable
def gaussian(image: Tensor, sigma: float) -> Tensor:
    kernel = image.new_tensor(bell(sigma))
    padded = F.pad(image, (len(kernel) // 2,) * 4, mode="replicate")
    return filtered(filtered(padded, kernel.view(1, 1, 1, -1)), kernel.view(1, 1, -1, 1))


def broadly(image: Tensor) -> Tensor:
    """Close to a Gaussian blur of 3 pixels, and much cheaper."""
    return resize(gaussian(halve(image), 1.4), size_of(image))


def cross(distance: int) -> list[tuple[int, int]]:
    """Left, right, above and below."""
    return [(-distance, 0), (distance, 0), (0, -distance), (0, distance)]


def square(reach: int) -> list[tuple[int, int]]:
    return [(x, y) for y in range(-reach, reach + 1) for x in range(-reach, reach + 1)]


@replaceable
def shifted(image: Tensor, offsets: Sequence[tuple[int, int]]) -> Tensor:
    """The image as seen at each offset, one after the other along the channels. A flow gives a bundle."""
    (height, width), reach = size_of(image), max(abs(step) for offset in offsets for step in offset)
    padded = F.pad(image, (reach,) * 4, mode="replicate")
    return torch.cat(
        [padded[..., reach + y : reach + y + height, reach + x : reach + x + width] for x, y in offsets], 1
    )


def gradient(image: Tensor) -> tuple[Tensor, Tensor]:
    left, right, above, below = shifted(image, cross(1)).chunk(4, 1)
    return (right - left) * 0.5, (below - above) * 0.5


def fine_detail(image: Tensor) -> Tensor:
    left, right, above, below = shifted(image, cross(1)).chunk(4, 1)
    return image - (left + right + above + below) * 0.25


def length(flow: Tensor) -> Tensor:
    """Of a flow, or of each of a bundle."""
    x, y = flow[:, :1], flow[:, 1:]
    squared = x * x + y * y if int(flow.shape[1]) == 2 else (flow * flow).unflatten(1, (-1, 2)).sum(2)
    # The floor keeps the gradient finite where nothing moves.
    return torch.sqrt(squared + 1e-6)


def distances(bundle: Tensor, flow: Tensor) -> Tensor:
    return length((bundle.unflatten(1, (-1, 2)) - flow.unsqueeze(1)).flatten(1, 2))


def mix(choices: Sequence[Tensor], weights: Tensor) -> Tensor:
    """The sum of the choices, each weighted by one channel of `weights`."""
    total = choices[0] * weights[:, :1]
    for index, choice in enumerate(choices[1:], 1):
        total = total + choice * weights[:, index : index + 1]
    return total
