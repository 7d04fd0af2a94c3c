"""Rules for torch's functions that only move values. Moves that undo each other are dropped."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, cast

import torch
from torch import Tensor

from vsbin.backends.export.arithmetic import alike
from vsbin.backends.export.symbol import Rules, Symbol


def listed(sides: Sequence[Any]) -> tuple[int, ...]:
    """torch takes a shape as one sequence, or as several numbers."""
    return tuple(sides[0] if len(sides) == 1 and not isinstance(sides[0], int) else sides)


def replaced(shape: Sequence[int], axis: int, *sides: int) -> tuple[int, ...]:
    return (*shape[:axis], *sides, *shape[axis + 1 :])


def reshaped(value: Symbol, sides: Sequence[Any]) -> tuple[int, ...]:
    given = listed(sides)
    return tuple(math.prod(value.shape) // -math.prod(given) if side == -1 else side for side in given)


def expanded(value: Symbol, sides: Sequence[Any]) -> tuple[int, ...]:
    given = listed(sides)
    return tuple(value.shape[axis - len(given)] if side == -1 else side for axis, side in enumerate(given))


def _reshape(value: Symbol, *sides: Any) -> Symbol:
    shape = reshaped(value, sides)
    # A runtime can fold a transpose away only while one node reads it.
    if value.op == "Reshape" and value.source.op != "Transpose":
        value = value.source
    return value if shape == value.shape else value.then("Reshape", shape, shape=shape)


def _flatten(value: Symbol, start_dim: int = 0, end_dim: int = -1) -> Symbol:
    return value.reshape(*value.shape[:start_dim], -1, *value.shape[end_dim % value.ndim + 1 :])


def _unsqueeze(value: Symbol, dim: int) -> Symbol:
    axis = dim % (value.ndim + 1)
    return value.reshape(*value.shape[:axis], 1, *value.shape[axis:])


def _permute(value: Symbol, *dims: Any) -> Symbol:
    order = tuple(axis % value.ndim for axis in listed(dims))
    if value.op == "Transpose":
        order, value = tuple(value.attributes["perm"][axis] for axis in order), value.source
    shape, long_axes = [value.shape[axis] for axis in order], [axis for axis in order if value.shape[axis] > 1]
    return value.reshape(shape) if long_axes == sorted(long_axes) else value.then("Transpose", shape=shape, perm=order)


def _transpose(value: Symbol, first: int, second: int) -> Symbol:
    order = list(range(value.ndim))
    order[first], order[second] = order[second], order[first]
    return value.permute(order)


def _expand(value: Symbol, *sides: Any) -> Symbol:
    shape = expanded(value, sides)
    return value if shape == value.shape else value.then("Expand", shape, shape=shape)


def _repeat(value: Symbol, *counts: Any) -> Symbol:
    shape = [side * count for side, count in zip(value.shape, listed(counts), strict=True)]
    return value.then("Tile", listed(counts), shape=shape)


def _filled(like: Symbol, shape: Sequence[int], value: float) -> Symbol:
    return like.recording.constant(torch.full([1] * len(shape), value, dtype=like.dtype)).expand(shape)


def _cat(tensors: Sequence[Symbol | Tensor], dim: int = 0) -> Symbol:
    parts, axis = alike(tensors), dim % tensors[0].ndim
    first, *others = (piece for part in parts for piece in pieces(part, axis))
    shape = replaced(first.shape, axis, sum(part.shape[axis] for part in parts))
    return first.then("Concat", *others, shape=shape, axis=axis) if others else first


def pieces(value: Symbol, axis: int) -> Sequence[Symbol]:
    """What it was joined from along this axis, or else itself."""
    is_joined = value.op == "Concat" and value.attributes["axis"] == axis
    return cast(Sequence[Symbol], value.inputs) if is_joined else [value]


def _sliced(value: Symbol, axis: int, kept: range) -> Symbol:
    if len(kept) == value.shape[axis]:
        return value
    parts = pieces(value, axis)
    spans = pairwise(accumulate((part.shape[axis] for part in parts), initial=0))
    for part, (start, stop) in zip(parts, spans, strict=True):
        if part is not value and start <= kept[0] and kept[-1] < stop:
            return _sliced(part, axis, range(kept.start - start, kept.stop - start, kept.step))
    ranges = {}
    if value.op == "Slice":
        starts, stops, axes, steps = cast(Sequence[tuple[int, ...]], value.inputs[1:])
        value, ranges = value.source, dict(zip(axes, map(range, starts, stops, steps), strict=True))
    ranges[axis] = ranges.get(axis, range(value.shape[axis]))[kept.start : kept.stop : kept.step]
    bounds = zip(*((one.start, one.stop, along, one.step) for along, one in sorted(ranges.items())), strict=True)
    shape = [len(ranges.get(along, range(side))) for along, side in enumerate(value.shape)]
    return value.then("Slice", *bounds, shape=shape)


def _getitem(value: Symbol, index: Any) -> Symbol:
    entries = list(index) if isinstance(index, tuple) else [index]
    if Ellipsis in entries:
        place = entries.index(Ellipsis)
        entries[place : place + 1] = [slice(None)] * (value.ndim - len(entries) + entries.count(None) + 1)
    axis = 0
    for entry in entries:
        if entry is None:
            value = value.unsqueeze(axis)
        elif isinstance(entry, slice):
            value = _sliced(value, axis, range(value.shape[axis])[entry])
        else:
            start = range(value.shape[axis])[entry]
            value = _sliced(value, axis, range(start, start + 1)).reshape(replaced(value.shape, axis))
        axis += not isinstance(entry, int)
    return value


def _split(value: Symbol, sizes: int | Sequence[int], dim: int = 0) -> tuple[Symbol, ...]:
    cuts = range(sizes, value.shape[dim], sizes) if isinstance(sizes, int) else list(accumulate(sizes[:-1]))
    return _tensor_split(value, cuts, dim)


def _tensor_split(value: Symbol, indices: Sequence[int], dim: int = 0) -> tuple[Symbol, ...]:
    spans = pairwise([0, *indices, value.shape[dim]])
    return tuple(value[*[slice(None)] * (dim % value.ndim), start:stop] for start, stop in spans)


def _pad(image: Symbol, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Symbol:
    margins = [*pad, *[0] * (2 * image.ndim - len(pad))]
    before, after = margins[-2::-2], margins[::-2]
    shape = [sum(lengths) for lengths in zip(before, image.shape, after, strict=True)]
    fill = alike([image, value])[1] if value else None
    return image.then("Pad", (*before, *after), fill, shape=shape, mode={"replicate": "edge"}.get(mode, mode))


def _pixel_shuffle(value: Symbol, factor: int) -> Symbol:
    batch, _, height, width = value.shape
    blocks = value.reshape(-1, factor, factor, height, width).permute(0, 3, 1, 4, 2)
    return blocks.reshape(batch, -1, height * factor, width * factor)


def _pixel_unshuffle(value: Symbol, factor: int) -> Symbol:
    batch, height, width = value.shape[0], value.shape[2] // factor, value.shape[3] // factor
    return value.reshape(-1, height, factor, width, factor).permute(0, 2, 4, 1, 3).reshape(batch, -1, height, width)


RULES: Rules = {
    "reshape": _reshape,
    "view": _reshape,
    "flatten": _flatten,
    "unflatten": lambda value, dim, sizes: value.reshape(replaced(value.shape, dim % value.ndim, *sizes)),
    "unsqueeze": _unsqueeze,
    "permute": _permute,
    "transpose": _transpose,
    "expand": _expand,
    "expand_as": lambda value, other: value.expand(other.shape),
    "repeat": _repeat,
    "cat": _cat,
    "stack": lambda tensors, dim=0: torch.cat([tensor.unsqueeze(dim) for tensor in tensors], dim),
    "getitem": _getitem,
    "split": _split,
    "tensor_split": _tensor_split,
    "chunk": lambda value, chunks, dim=0: _split(value, math.ceil(value.shape[dim] / chunks), dim),
    "pad": _pad,
    "pixel_shuffle": _pixel_shuffle,
    "pixel_unshuffle": _pixel_unshuffle,
    "new_tensor": lambda like, values: torch.tensor(values, dtype=like.dtype),
    "new_zeros": lambda like, *sides: _filled(like, listed(sides), 0),
    "new_ones": lambda like, *sides: _filled(like, listed(sides), 1),
    "zeros_like": lambda like: _filled(like, like.shape, 0),
    "ones_like": lambda like: _filled(like, like.shape, 1),
    "full_like": lambda like, value: _filled(like, like.shape, value),
}
