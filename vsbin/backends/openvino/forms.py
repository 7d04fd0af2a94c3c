"""The model's primitives in the forms that OpenVINO runs fastest. Each gives the values of the one it replaces."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.sampling import axis_centres, bell, filtered, size_of


def _centres(like: Tensor, size: tuple[int, int]) -> Tensor:
    height, width = size
    across = torch.stack([axis_centres(width, like), torch.zeros(width)], 1).view(1, 1, 1, -1)
    # A grid that seems to depend on the input is not folded into a full-size constant for every warp.
    down = axis_centres(height, like).view(1, 1, -1, 1) + like[:1, :1, :1, :1] * 0
    return across + down * like.new_tensor([0, 1] * width)


def sample_along(
    image: Tensor, flow: Tensor, taps: Sequence[float], mode: str = "bilinear", bend: Tensor | None = None
) -> Tensor:
    height, width = size_of(flow)
    pixel = flow.new_tensor([2 / width, 2 / height] * width)

    def steps(field: Tensor, multiples: Sequence[float]) -> Tensor:
        # With five axes or fewer, OpenVINO may pad the second to sixteen channels.
        rows = field.permute(0, 2, 3, 1).reshape(1, 1, -1, 1, height, width * 2)
        return rows * (flow.new_tensor(multiples).view(-1, 1, 1) * pixel)

    grid = steps(flow, taps) + _centres(flow, (height, width))
    if bend is not None:
        grid = grid + steps(bend, [tap * tap for tap in taps])
    samples = F.grid_sample(image, grid.reshape(-1, len(taps) * height, width, 2), mode, "border", align_corners=False)
    return samples.reshape(-1, int(image.shape[1]) * len(taps), height, width)


def resize(image: Tensor, size: tuple[int, int]) -> Tensor:
    """OpenVINO's own takes up to seven times as long on a few channels."""
    if size_of(image) == size:
        return image
    grid = _centres(image, size).reshape(1, *size, 2)
    planes = F.grid_sample(image.reshape(1, -1, *size_of(image)), grid, "bilinear", "border", align_corners=False)
    return planes.reshape(-1, int(image.shape[1]), *size)


def gaussian(image: Tensor, sigma: float) -> Tensor:
    """OpenVINO filters fast only with channels last. Taking columns for channels gives it that, with no copy."""
    kernel = image.new_tensor(bell(sigma))
    radius = len(kernel) // 2
    padded = F.pad(image, (radius,) * 4, mode="replicate")
    height, width = size_of(padded)
    for depth, breadth in ((height, width), (width, height - 2 * radius)):
        columns = padded.reshape(-1, depth, 1, breadth).permute(0, 3, 1, 2)
        rows = filtered(columns, kernel.view(1, 1, -1, 1)).permute(0, 2, 3, 1)
        padded = rows.reshape(-1, int(image.shape[1]), depth - 2 * radius, breadth).transpose(2, 3)
    return padded


def project(features: Tensor, head: nn.Conv2d) -> Tensor:
    """As a product it comes out in planes. OpenVINO takes ten times as long to part a convolution's channels."""
    pixels = features.permute(0, 2, 3, 1).reshape(-1, head.in_channels)
    planes = (head.weight.flatten(1) @ pixels.T).reshape(1, -1, *size_of(features))
    return planes.float() + head.get_parameter("bias").float().view(1, -1, 1, 1)


FORMS = {form.__name__: form for form in (sample_along, resize, gaussian, project)}
