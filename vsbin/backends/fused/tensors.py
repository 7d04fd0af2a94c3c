"""Symbols that are arrays of planes. All other symbols belong to a network, which the runtime computes."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vsbin.backends.export.symbol import Recording, Rules, Symbol
from vsbin.backends.fused.planes import FLOAT_BYTES, Buffer, Nodes, Place, Size

# Of `Plane`s, with the tensor's shape less its height and width.
type Planes = NDArray[Any]

PLANES = "Planes"


class FusedRecording(Recording):
    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.nodes, self._serials = Nodes(), itertools.count()
        # What networks hand to the kernels, in the order of asking, and where they put it.
        self.handed: list[tuple[Symbol, Buffer]] = []

    def input(self, name: str, shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Symbol:
        buffer = Buffer(math.prod(shape) * FLOAT_BYTES, name)
        return self.tensor(self._lying_in(buffer, shape), buffer=buffer)

    def tensor(self, planes: Planes, dtype: torch.dtype = torch.float32, **attributes: Any) -> Symbol:
        planes = np.asarray(planes)
        name, shape = f"{PLANES}_{next(self._serials)}", (*planes.shape, *planes.flat[0].size)
        return Symbol(self, name, shape, dtype, PLANES, (), {"planes": planes, **attributes})

    def planes(self, value: Symbol) -> Planes:
        if value.op == PLANES:
            return value.attributes["planes"]
        self.handed.append((value.float(), buffer := buffer_for(value.float())))
        return self._lying_in(buffer, value.shape)

    def _lying_in(self, buffer: Buffer, shape: Sequence[int]) -> Planes:
        size: Size = shape[-2], shape[-1]
        offsets = range(0, buffer.nbytes, math.prod(size) * FLOAT_BYTES)
        return np.array([self.nodes.make(None, size, place=Place(buffer, at)) for at in offsets]).reshape(shape[:-2])


def buffer_for(value: Symbol, name: str = "") -> Buffer:
    return Buffer(math.prod(value.shape) * value.dtype.itemsize, name)


def recording_of(value: Symbol) -> FusedRecording:
    assert isinstance(value.recording, FusedRecording)
    return value.recording


def planes_of(value: Symbol) -> Planes:
    return recording_of(value).planes(value)


def tensor_like(like: Symbol, planes: Any) -> Symbol:
    return recording_of(like).tensor(planes, like.dtype)


def each(function: Any, *arrays: Any) -> Planes:
    """Of arrays that broadcast together."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays))
