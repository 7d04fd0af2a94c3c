"""Rules for torch's pointwise functions, reductions and products."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor

from vsbin.backends.export.symbol import Rules, Symbol

type Value = Symbol | Tensor | float

ONNX_TYPES = {
    torch.float32: TensorProto.FLOAT,
    torch.float16: TensorProto.FLOAT16,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.int32: TensorProto.INT32,
    torch.bool: TensorProto.BOOL,
}


def cast(value: Symbol, dtype: torch.dtype) -> Symbol:
    return value if value.dtype == dtype else value.then("Cast", dtype=dtype, to=ONNX_TYPES[dtype])


def alike(values: Sequence[Value]) -> list[Symbol]:
    """As symbols of one type, since ONNX promotes nothing."""
    recording = next(value for value in values if isinstance(value, Symbol)).recording
    types = (value.dtype for value in values if isinstance(value, Symbol | Tensor) and value.dtype.is_floating_point)
    dtype = reduce(torch.promote_types, list(types) or [torch.float32])
    return [
        cast(value, dtype) if isinstance(value, Symbol) else recording.constant(torch.as_tensor(value, dtype=dtype))
        for value in values
    ]


def _unary(op: str, value: Symbol, inplace: bool = False) -> Symbol:
    return value.then(op)


def _binary(op: str, left: Value, right: Value, dtype: torch.dtype | None = None) -> Symbol:
    if isinstance(left, Symbol) and isinstance(right, float | int) and (op, right) in NEUTRAL:
        return alike([left])[0]
    first, second = alike([left, right])
    return first.then(op, second, shape=np.broadcast_shapes(first.shape, second.shape), dtype=dtype)


NEUTRAL = {("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1), ("Pow", 1)}


def _power(base: Symbol, exponent: Value) -> Symbol:
    return base * base if isinstance(exponent, float | int) and exponent == 2 else _binary("Pow", base, exponent)


def _clamp(value: Symbol, min: Value | None = None, max: Value | None = None) -> Symbol:
    value = value if min is None else _binary("Max", value, min)
    return value if max is None else _binary("Min", value, max)


def _where(condition: Symbol, chosen: Value, otherwise: Value) -> Symbol:
    _, chosen, otherwise = alike([condition, chosen, otherwise])
    shape = np.broadcast_shapes(condition.shape, chosen.shape, otherwise.shape)
    return cast(condition, torch.bool).then("Where", chosen, otherwise, shape=shape, dtype=chosen.dtype)


def _reduction(op: str, value: Symbol, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Symbol:
    named = range(value.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    axes = tuple(sorted(axis % value.ndim for axis in named))
    kept = [1 if axis in axes else side for axis, side in enumerate(value.shape)]
    reduced = value if tuple(kept) == value.shape else value.then(op, axes, shape=kept, keepdims=1)
    return reduced if keepdim else reduced.reshape([side for axis, side in enumerate(kept) if axis not in axes])


def _softmax(value: Symbol, dim: int, **_: Any) -> Symbol:
    return value.then("Softmax", axis=dim % value.ndim)


def product(left: Symbol | Tensor, right: Symbol | Tensor) -> Symbol:
    first, second = alike([left, right])
    batch = np.broadcast_shapes(first.shape[:-2], second.shape[:-2])
    return first.then("MatMul", second, shape=(*batch, first.shape[-2], second.shape[-1]))


def _each(rule: Callable[..., Symbol], ops: str, **fixed: Any) -> Rules:
    """`ops` lists ONNX operators, each after torch's name where the two differ by more than case."""
    pairs = (entry.rpartition(":") for entry in ops.split())
    return {name or op.lower(): partial(rule, op, **fixed) for name, _, op in pairs}


RULES: Rules = {
    **_each(_unary, "Abs Neg Sqrt Exp Log Sigmoid Tanh Relu Sign Floor Round Sin Cos Reciprocal"),
    **_each(_binary, "Add Sub Mul Div maximum:Max minimum:Min"),
    **_each(_binary, "lt:Less le:LessOrEqual gt:Greater ge:GreaterOrEqual eq:Equal", dtype=torch.bool),
    **_each(_reduction, "sum:ReduceSum mean:ReduceMean amax:ReduceMax amin:ReduceMin prod:ReduceProd"),
    "pow": _power,
    "square": lambda value: value * value,
    "rsqrt": lambda value: 1 / value.sqrt(),
    "lerp": lambda start, end, weight: start + weight * (end - start),
    "addcmul": lambda start, first, second: start + first * second,
    "leaky_relu": lambda value, negative_slope, inplace=False: value.then("LeakyRelu", alpha=negative_slope),
    "clamp": _clamp,
    "where": _where,
    "softmax": _softmax,
    "matmul": product,
    "to": cast,
    "float": lambda value: cast(value, torch.float32),
    "detach": lambda value: value,
    "contiguous": lambda value: value,
}
