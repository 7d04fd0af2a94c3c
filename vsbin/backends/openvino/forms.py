"""The model's primitives in the forms that OpenVINO runs fastest. Each gives the values of the one it replaces."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.backends.export import spatial
from vsbin.backends.openvino.planar import filtered_down, interleaved, stencilled, stretched_down
from vsbin.models.sampling import axis_centres, bell, sampled, size_of

# Up to this many pixels, a plane is filtered by one dense matrix on each side.
SMALL_PLANE = 64 * 40
# Beyond the picture, in grid_sample's coordinates, even once a pixel's own place is added.
FAR_OUTSIDE = -16


def sample_along(
    image: Tensor, flow: Tensor, taps: Sequence[float], mode: str = "bilinear", bend: Tensor | None = None
) -> Tensor:
    height, width = size_of(flow)
    flow, pixel = flow.reshape(-1, 2, height, width), torch.tensor([2 / width, 2 / height])
    across = F.pad(axis_centres(width, flow)[:, None], (0, 1))
    down = F.pad(axis_centres(height, flow)[:, None], (1, 0))
    if len(taps) == 1 and bend is None:
        # In planes, this joins the kernel that made the flow.
        grid = interleaved(_placed(flow * (pixel * taps[0]).view(2, 1, 1), across.T[:, None], down.T[:, :, None]))
    else:
        block = math.gcd(width, 64)

        def steps(field: Tensor, power: int) -> Tensor:
            # With five axes or fewer, OpenVINO may pad the second to sixteen channels.
            rows = interleaved(field).reshape(1, -1, 1, height, width // block, 2 * block)
            return rows * (torch.tensor([tap**power for tap in taps]).view(-1, 1, 1, 1) * pixel.repeat(block))

        moves = steps(flow, 1) if bend is None else steps(flow, 1) + steps(bend, 2)
        grid = _placed(moves, across.view(-1, 2 * block), down.repeat(1, block)[:, None])
    return sampled(image, grid, (height, width), mode)


def _placed(moves: Tensor, across: Tensor, down: Tensor) -> Tensor:
    # The clamp changes no sample. It keeps OpenVINO from folding a row and a column into a full-size constant.
    return (moves + across).clamp(min=FAR_OUTSIDE) + down


def resize(image: Tensor, size: tuple[int, int]) -> Tensor:
    (height, width), (new_height, new_width) = size_of(image), size
    if (height, width) == size:
        return image
    if max(height * width, new_height * new_width) > SMALL_PLANE:
        if height % new_height == width % new_width == 0:
            strides = height // new_height, width // new_width
            return stencilled(image, (_resizing(strides[0], 1) * _resizing(strides[1], 1).T)[None], strides)
        if new_width % width == 0:
            factor = new_width // width
            phases = _resizing(3, 3 * factor).T[factor : 2 * factor, None]
            return stretched_down(stencilled(image, phases) if factor > 1 else image, new_height)
    return _resizing(height, new_height).T @ (image @ _resizing(width, new_width))


def _resizing(side: int, new_side: int) -> Tensor:
    """The matrix that resizes a row."""
    return F.interpolate(torch.eye(side)[None], new_side, mode="linear", align_corners=False)[0]


def gaussian(image: Tensor, sigma: float) -> Tensor:
    taps, (height, width) = torch.tensor(bell(sigma)), size_of(image)
    if height * width > SMALL_PLANE:
        return filtered_down(stencilled(image, taps.view(1, 1, -1), more_rows=len(taps) // 2), taps)
    return _filtering(height, taps).T @ (image @ _filtering(width, taps))


def _filtering(side: int, taps: Tensor) -> Tensor:
    """The matrix that filters a row."""
    return F.conv1d(F.pad(torch.eye(side)[:, None], (len(taps) // 2,) * 2, mode="replicate"), taps[None, None])[:, 0]


def gradient(image: Tensor) -> tuple[Tensor, Tensor]:
    slope = torch.tensor([[0, 0, 0], [-0.5, 0, 0.5], [0, 0, 0]])
    return stencilled(image, slope[None]), stencilled(image, slope.T[None])


def fine_detail(image: Tensor) -> Tensor:
    return stencilled(image, torch.tensor([[[0, -0.25, 0], [-0.25, 1, -0.25], [0, -0.25, 0]]]))


def avg_pool2d(image: Tensor, cell: Any, *others: Any, **named: Any) -> Tensor:
    if others or named or not isinstance(cell, int) or any(side % cell for side in size_of(image)):
        return spatial.RULES["avg_pool2d"](image, cell, *others, **named)
    return stencilled(image, torch.full((1, cell, cell), cell**-2), (cell, cell))


def project(features: Tensor, head: nn.Conv2d) -> Tensor:
    """A product with the identity parts the channels ten times as fast as OpenVINO's own reorder."""
    pixels = head(features).permute(0, 2, 3, 1).reshape(-1, head.out_channels)
    planes = torch.eye(head.out_channels, dtype=features.dtype) @ pixels.T
    return planes.reshape(1, -1, *size_of(features)).float()


FORMS = {form.__name__: form for form in (sample_along, resize, gaussian, gradient, fine_detail, avg_pool2d, project)}
