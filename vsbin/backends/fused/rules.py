"""Rules for torch's own functions on arrays of planes. What they cannot do gives None, and goes to a network."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vsbin.backends.export.arithmetic import Value
from vsbin.backends.export.layout import expanded, listed, reshaped
from vsbin.backends.export.symbol import Symbol
from vsbin.backends.fused.planes import Plane, Size
from vsbin.backends.fused.program import Op
from vsbin.backends.fused.tensors import Planes, each, planes_of, recording_of, tensor_like

PIXEL = (1, 1)


def _broadcast(value: Symbol, size: Size) -> Planes:
    planes = planes_of(value)
    return planes if value.shape[-2:] == size else each(lambda plane: plane.filtered(Op.BROADCAST, size), planes)


def _pointwise(function: Callable[..., Plane], *values: Value, inplace: bool = False) -> Symbol | None:
    symbols = [value for value in values if isinstance(value, Symbol)]
    size = max((symbol.shape[-2], symbol.shape[-1]) for symbol in symbols)
    if any(symbol.shape[-2:] not in (size, PIXEL) for symbol in symbols):
        return None
    if any(isinstance(value, Tensor) and math.prod(value.shape[-2:]) > 1 for value in values):
        return None

    def array(value: Value) -> Any:
        if isinstance(value, Tensor):
            return value.double().reshape(value.shape[:-2]).numpy()
        return _broadcast(value, size) if isinstance(value, Symbol) else value

    return recording_of(symbols[0]).tensor(each(function, *map(array, values)))


def _mapping(op: Op) -> Callable[[Plane], Plane]:
    return lambda plane: plane.mapped(op)


def _pairing(op: Op) -> Callable[[Plane, Plane | float], Plane]:
    return lambda first, second: first.paired(op, second if isinstance(second, Plane) else first * 0 + second)


def _clamp(value: Symbol, min: Value | None = None, max: Value | None = None) -> Symbol | None:
    low, high = -math.inf if min is None else min, math.inf if max is None else max
    if isinstance(low, float | int) and isinstance(high, float | int):
        return _pointwise(lambda plane: plane.clamped(low, high), value)
    return _pointwise(
        lambda plane, low, high: _pairing(Op.LESSER)(_pairing(Op.GREATER)(plane, low), high), value, low, high
    )


def _reduced(join: Callable[..., Plane], value: Symbol, dim: Any = None, keepdim: bool = False) -> Symbol | None:
    """Over batches and channels, or over those and whole planes."""
    named = range(value.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    axes, planes = {axis % value.ndim for axis in named}, planes_of(value)
    spatial = {axis for axis in axes if axis >= planes.ndim}
    if spatial and not (len(spatial) == 2 and keepdim):
        return None
    if spatial:
        op, cell = Op.SUM_POOL if join is operator.add else Op.MAX_POOL, value.shape[:-3:-1]
        planes = each(lambda plane: plane.nodes.make(op, PIXEL, source=plane.computed(), counts=cell), planes)
    for axis in sorted(axes - spatial, reverse=True):
        planes = np.frompyfunc(join, 2, 1).reduce(planes, axis, keepdims=keepdim)
    return tensor_like(value, planes)


def _mean(value: Symbol, dim: Any = None, keepdim: bool = False) -> Symbol | None:
    total = _reduced(operator.add, value, dim, keepdim)
    return None if total is None else total * (math.prod(total.shape) / math.prod(value.shape))


def _softmax(value: Symbol, dim: int, **_: Any) -> Symbol:
    raised = (value - value.amax(dim, keepdim=True)).exp()
    return raised * (1 / raised.sum(dim, keepdim=True))


def _reshape(value: Symbol, *sides: Any) -> Symbol | None:
    shape = reshaped(value, sides)
    return tensor_like(value, planes_of(value).reshape(shape[:-2])) if shape[-2:] == value.shape[-2:] else None


def _permute(value: Symbol, *dims: Any) -> Symbol | None:
    *order, down, across = (axis % value.ndim for axis in listed(dims))
    return tensor_like(value, planes_of(value).transpose(order)) if down + 1 == across == value.ndim - 1 else None


def _expand(value: Symbol, *sides: Any) -> Symbol | None:
    *leading, height, width = expanded(value, sides)
    if value.shape[-2:] not in ((height, width), PIXEL):
        return None
    return tensor_like(value, np.broadcast_to(_broadcast(value, (height, width)), leading))


def _getitem(value: Symbol, index: Any) -> Symbol | None:
    entries = index if isinstance(index, tuple) else (index,)
    if Ellipsis in entries or len(entries) - entries.count(None) > value.ndim - 2:
        return None
    return tensor_like(value, planes_of(value)[entries])


def _cat(tensors: Sequence[Symbol | Tensor], dim: int = 0) -> Symbol | None:
    parts, axis = [part for part in tensors if isinstance(part, Symbol)], dim % tensors[0].ndim
    if len(parts) < len(tensors) or axis >= parts[0].ndim - 2:
        return None
    dtype = reduce(torch.promote_types, (part.dtype for part in parts))
    return recording_of(parts[0]).tensor(np.concatenate([planes_of(part) for part in parts], axis), dtype)


def _cast(value: Symbol, dtype: torch.dtype = torch.float32) -> Symbol:
    """Planes stay in fp32 until a network reads them."""
    return value if value.dtype == dtype else recording_of(value).tensor(planes_of(value), dtype)


POINTWISE: dict[str, Callable[..., Plane]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "minimum": _pairing(Op.LESSER),
    "maximum": _pairing(Op.GREATER),
    "abs": _mapping(Op.ABSOLUTE),
    "sqrt": _mapping(Op.ROOT),
    "exp": _mapping(Op.EXPONENTIAL),
    "log": _mapping(Op.LOGARITHM),
    "relu": lambda plane: plane.clamped(0),
    "sigmoid": lambda plane: 1 / (1 + (-plane).mapped(Op.EXPONENTIAL)),
    "gt": lambda first, second: (first - second).mapped(Op.IS_POSITIVE),
    "lt": lambda first, second: (second - first).mapped(Op.IS_POSITIVE),
    "zeros_like": lambda plane: plane.nodes.make(Op.FILL, plane.size, numbers=(0,)),
}
RULES: dict[str, Callable[..., Symbol | None]] = {
    **{name: partial(_pointwise, function) for name, function in POINTWISE.items()},
    "clamp": _clamp,
    "sum": partial(_reduced, operator.add),
    "amax": partial(_reduced, _pairing(Op.GREATER)),
    "mean": _mean,
    "softmax": _softmax,
    "reshape": _reshape,
    "view": _reshape,
    "permute": _permute,
    "expand": _expand,
    "getitem": _getitem,
    "cat": _cat,
    "to": _cast,
    "float": _cast,
}
