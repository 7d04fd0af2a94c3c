"""What TensorRT needs in a form of its own, or runs in fewer kernels so. The rest is exported as the model has it.

Its compiler fuses gathers with the arithmetic around them. GridSample and Resize mostly stay kernels of their own.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.backends.export import PLAIN_RULES
from vsbin.backends.export.spatial import gathered
from vsbin.backends.export.symbol import Rules, Symbol
from vsbin.models.operators import sampling

# fp32 counts exactly up to here.
MOST_GATHERED = 1 << 24
# In pixels. At a large frame's own size, the compiler stores more planes for the gathers than they save.
MOST_DOUBLED = 1 << 20
# A wider blur takes two passes.
WIDEST_SIGMA = 2
# Tensor cores want 16-bit channels in groups of this many.
CHANNEL_GROUP = 8


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """TensorRT-RTX has no fp32 matrix product for Turing cards. The models' sums are short."""
    return (left.unsqueeze(-1) * right.unsqueeze(-3)).sum(-2)


def conv2d(image: Any, weight: Tensor, bias: Tensor | None = None, *others: Any, **named: Any) -> Symbol:
    """Padded with channels of zeros, for the tensor cores."""
    if weight.dtype != torch.float16 or weight.shape[1] != image.shape[1] or image.shape[2:] == (1, 1):
        return PLAIN_RULES["conv2d"](image, weight, bias, *others, **named)
    outputs, inputs = (-channels % CHANNEL_GROUP for channels in weight.shape[:2])
    if inputs:
        image = torch.cat([image, image.new_zeros(image.shape[0], inputs, *image.shape[2:])], 1)
    padded = F.pad(weight, (0, 0, 0, 0, 0, inputs, 0, outputs)), None if bias is None else F.pad(bias, (0, outputs))
    return PLAIN_RULES["conv2d"](image, *padded, *others, **named)[:, : len(weight)]


def gaussian(image: Tensor, sigma: float) -> Tensor:
    """In one pass. Each pass is a kernel, and waits for memory longer than for its products."""
    if sigma > WIDEST_SIGMA:
        return _plainly(sampling.gaussian)(image, sigma)
    bell, channels = torch.tensor(sampling.bell(sigma)), image.shape[1]
    padded = F.pad(image, (len(bell) // 2,) * 4, mode="replicate")
    return F.conv2d(padded, torch.outer(bell, bell).repeat(channels, 1, 1, 1), groups=channels)


def resize(image: Any, size: tuple[int, int]) -> Symbol:
    """Doubling by gathers, so that a network's weights are enlarged as they are used."""
    if size != (2 * image.shape[2], 2 * image.shape[3]) or math.prod(size) > MOST_DOUBLED:
        return _plainly(sampling.resize)(image, size)
    for axis, side in enumerate(image.shape[2:], 2):
        places = (torch.arange(2 * side) / 2 - 0.25).clamp(0, side - 1)
        before, after = (gathered(image, axis, whole) for whole in (places.floor(), places.ceil()))
        image = before.lerp(after, places.frac().view(-1, *[1] * (3 - axis)))
    return image


def sample_along(image: Any, flow: Any, taps: Sequence[float], mode: str = "bilinear", bend: Any = None) -> Symbol:
    """A plain warp by gathers, which needs no grid in memory. With more taps the compiler can take many minutes."""
    batch, channels, height, width = image.shape
    is_plain = len(taps) == 1 and mode == "bilinear" and bend is None
    if not is_plain or min(height, width) < 2 or math.prod(image.shape) > MOST_GATHERED:
        return _plainly(sampling.sample_along)(image, flow, taps, mode, bend)
    size = flow.shape[2:]
    across, down = flow.reshape(batch, 1, -1, 2, *size).chunk(2, 3)
    left, rightward = _landing(across * taps[0], torch.arange(size[1]), width / size[1], width)
    top, downward = _landing(down * taps[0], torch.arange(size[0])[:, None], height / size[0], height)
    planes = torch.arange(batch * channels).view(batch, channels, 1, 1, 1, 1) * (height * width)
    corner, pixels = top * width + left, image.reshape(-1)

    def at(offset: int) -> Symbol:
        index = (corner + (planes + offset)).to(torch.int32)
        # Whatever a broken flow is cast to, it must stay inside the picture.
        index = index.then("Max", index.recording.constant(torch.tensor(0, dtype=torch.int32)))
        return pixels.then("Gather", index, shape=index.shape, axis=0)

    above, below = (at(row).lerp(at(row + 1), rightward) for row in (0, width))
    return above.lerp(below, downward).reshape(batch, -1, *size)


def _landing(moves: Symbol, pixels: Tensor, scale: float, side: int) -> tuple[Symbol, Symbol]:
    """Along one axis: the first of the two pixels to read, and the second's share."""
    place = (moves * scale + ((pixels + 0.5) * scale - 0.5)).clamp(0, side - 1)
    first = place.floor().clamp(max=side - 2)
    return first, place - first


def _plainly(replaceable: Any) -> Any:
    return replaceable.__wrapped__


def mean_by_pools(image: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    if dim != (2, 3) or not keepdim or image.ndim != 4:
        return PLAIN_RULES["mean"](image, dim, keepdim)
    return F.avg_pool2d(F.avg_pool2d(image, (1, image.shape[3])), (image.shape[2], 1))


def grid_sample_apart(image: Tensor, *others: Any, **named: Any) -> Tensor:
    """A convolution that changes nothing keeps it from what follows."""
    samples, channels = PLAIN_RULES["grid_sample"](image, *others, **named), image.shape[1]
    return F.conv2d(samples, torch.ones(channels, 1, 1, 1), groups=channels)


FORMS: Rules = {rule.__name__: rule for rule in (matmul, conv2d, gaussian, resize, sample_along)}
# TensorRT-RTX 1.7's compiler fails on some graphs as it fuses sampling with a mean or a join. These give it no chance.
CAUTIOUS_FORMS: Rules = {"matmul": matmul, "conv2d": conv2d, "mean": mean_by_pools, "grid_sample": grid_sample_apart}
