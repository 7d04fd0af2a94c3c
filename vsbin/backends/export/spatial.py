"""Rules for torch's convolutions, pools and samplers. All work on (batch, channels, height, width)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from vsbin.backends.export.arithmetic import alike
from vsbin.backends.export.layout import replaced
from vsbin.backends.export.symbol import Rules, Symbol

type Sides = int | Sequence[int]


def pair(sides: Sides) -> tuple[int, ...]:
    return (sides, sides) if isinstance(sides, int) else tuple(sides)


def _windowed(image: Symbol, kernel: Sides, stride: Sides, padding: Sides, dilation: Sides = 1) -> list[int]:
    axes = zip(image.shape[2:], *map(pair, (kernel, stride, padding, dilation)), strict=True)
    return [(side + 2 * pad - gap * (taps - 1) - 1) // step + 1 for side, taps, step, pad, gap in axes]


def _spacing(kernel: Sides, stride: Sides, padding: Sides) -> dict[str, Any]:
    return {"kernel_shape": pair(kernel), "strides": pair(stride), "pads": pair(padding) * 2}


def _conv2d(
    image: Symbol,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sides = 1,
    padding: Sides = 0,
    dilation: Sides = 1,
    groups: int = 1,
) -> Symbol:
    image, *weights = alike([image, weight] if bias is None else [image, weight, bias])
    shape = (image.shape[0], weight.shape[0], *_windowed(image, weight.shape[2:], stride, padding, dilation))
    spacing = _spacing(weight.shape[2:], stride, padding)
    return image.then("Conv", *weights, shape=shape, dilations=pair(dilation), group=groups, **spacing)


def _conv_transpose2d(
    image: Symbol,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sides = 1,
    padding: Sides = 0,
    output_padding: Sides = 0,
    groups: int = 1,
    dilation: Sides = 1,
) -> Symbol:
    image, *weights = alike([image, weight] if bias is None else [image, weight, bias])
    sides = map(pair, (weight.shape[2:], stride, padding, dilation, output_padding))
    axes = zip(image.shape[2:], *sides, strict=True)
    size = [(side - 1) * step - 2 * pad + gap * (taps - 1) + more + 1 for side, taps, step, pad, gap, more in axes]
    return image.then(
        "ConvTranspose",
        *weights,
        shape=(image.shape[0], weight.shape[1] * groups, *size),
        dilations=pair(dilation),
        group=groups,
        output_padding=pair(output_padding),
        **_spacing(weight.shape[2:], stride, padding),
    )


def _pool(op: str, image: Symbol, kernel_size: Sides, stride: Sides = (), padding: Sides = 0, **rest: Any) -> Symbol:
    if rest.get("ceil_mode") or rest.get("dilation", 1) != 1:
        raise NotImplementedError("the export has no rule for a pool that is dilated or rounds up")
    stride = stride or kernel_size
    shape = (*image.shape[:2], *_windowed(image, kernel_size, stride, padding))
    counting = {"count_include_pad": int(rest.get("count_include_pad", True))} if op == "AveragePool" else {}
    return image.then(op, shape=shape, **_spacing(kernel_size, stride, padding), **counting)


def _grid_sample(image: Symbol, grid: Symbol | Tensor, mode: str, padding_mode: str, align_corners: bool) -> Symbol:
    image, places = alike([image, grid])
    shape = (*image.shape[:2], *places.shape[1:3])
    corners = int(bool(align_corners))
    return image.then("GridSample", places, shape=shape, mode=mode, padding_mode=padding_mode, align_corners=corners)


def _interpolate(
    image: Symbol, size: Sides | None, scale_factor: float | None, mode: str, align_corners: bool | None, **rest: Any
) -> Symbol:
    sides = pair(size) if size else [side * (scale_factor or 1) for side in image.shape[2:]]
    if rest.get("antialias") or any(side % 1 for side in sides):
        raise NotImplementedError("the export has no rule for a resize that antialiases or rounds its size")
    shape = (*image.shape[:2], *map(int, sides))
    if shape == image.shape:
        return image
    if mode == "nearest":
        method = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    else:
        centring = "align_corners" if align_corners else "half_pixel"
        method = {"mode": {"bilinear": "linear", "bicubic": "cubic"}[mode], "coordinate_transformation_mode": centring}
    return image.then("Resize", None, None, shape, shape=shape, **method)


def _shifted(image: Symbol, offsets: Sequence[tuple[int, int]]) -> Symbol:
    """Two gathers, where slices would be a kernel each."""
    batch, channels, height, width = image.shape
    across = sorted({x for x, _ in offsets})
    columns = (torch.tensor(across)[:, None] + torch.arange(width)).clamp(0, width - 1)
    moved = gathered(image.reshape(batch, -1, width), 2, columns).reshape(batch, -1, width)
    places = torch.arange(channels * height * len(across)).view(channels, height, -1)
    rows = [places[:, (torch.arange(height) + y).clamp(0, height - 1), across.index(x)] for x, y in offsets]
    return gathered(moved, 1, torch.cat(rows)).reshape(batch, -1, height, width)


def gathered(value: Symbol, axis: int, indices: Tensor) -> Symbol:
    shape = replaced(value.shape, axis, indices.numel())
    return value.then("Gather", value.recording.constant(indices.flatten().int()), shape=shape, axis=axis)


RULES: Rules = {
    "conv2d": _conv2d,
    "conv_transpose2d": _conv_transpose2d,
    "avg_pool2d": partial(_pool, "AveragePool"),
    "max_pool2d": partial(_pool, "MaxPool"),
    "grid_sample": _grid_sample,
    "interpolate": _interpolate,
    "shifted": _shifted,
}
