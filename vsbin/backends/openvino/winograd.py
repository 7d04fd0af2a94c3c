"""Our kernel for 3×3 convolutions in fp32, as an operator of OpenVINO's. It needs a quarter of the products."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vsbin.backends.fused.program import BLOCK, GROUP, INSTRUCTION, TASK, TILE
from vsbin.backends.openvino.runtime import CORES, core, openvino, workers

# A filter's three taps, as a polynomial at 0, ±1, ±2 and infinity. It matches the transforms in winograd.h.
AT_POINTS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
# A block fetches the next one's input, so a task takes several, as long as each core still gets some tasks.
MOST_BLOCKS_IN_A_TASK, TASKS_FOR_A_CORE = 10, 8

_thread = threading.local()


class Winograd(openvino.Op):  # type: ignore[misc]
    """Takes a CONVOLVE instruction as bytes, and then its buffers from 1 on. Pixels have their channels last."""

    def __init__(self, inputs: Sequence[Any] | None = None) -> None:
        super().__init__(self, inputs)
        getattr(_thread, "operators", []).append(self)

    def validate_and_infer_types(self) -> None:
        (instruction,) = self.input_value(0).node.data.view(INSTRUCTION)
        shape = [*list(self.get_input_shape(1))[:3], int(instruction["counts"][1])]
        self.set_output_type(0, openvino.Type.f32, openvino.PartialShape(shape))

    def visit_attributes(self, visitor: Any) -> bool:
        return True

    def has_evaluate(self) -> bool:
        return True

    def evaluate(self, outputs: Sequence[Any], inputs: Sequence[Any]) -> bool:
        output, (instruction, *buffers) = outputs[0].data, (tensor.data for tensor in inputs)
        workers.run(_tasks(*output.shape[:3]), instruction, [output, *buffers])
        return True


core.add_extension(Winograd)


@contextmanager
def operators_made() -> Iterator[list[Winograd]]:
    """Those that this thread makes or has OpenVINO make. Each must go to `detach` when its network has served."""
    _thread.operators = []
    try:
        yield _thread.operators
    finally:
        del _thread.operators


def detach(operators: Sequence[Winograd]) -> None:
    """OpenVINO never frees an operator that is written in Python, and it would keep all the weights before it."""
    for operator in operators:
        operator.set_arguments([])


@lru_cache(maxsize=256)
def _tasks(batch: int, height: int, width: int) -> NDArray[Any]:
    tiles = batch * math.ceil(height / TILE) * math.ceil(width / TILE)
    each = BLOCK * min(math.ceil(tiles / (BLOCK * TASKS_FOR_A_CORE * CORES)), MOST_BLOCKS_IN_A_TASK)
    return np.array([(0, 0, 1, 1, first, min(first + each, tiles), 0) for first in range(0, tiles, each)], TASK)


def packed(kernel: NDArray[Any], bias: NDArray[Any]) -> NDArray[np.float32]:
    """For each group of outputs: a row for each term and input, and then a row of biases."""
    outputs, inputs = map(_in_groups, kernel.shape[:2])
    # An input that two groups hold counts in the first.
    is_new = (inputs >= GROUP * np.arange(len(inputs))[:, None]).ravel()
    terms = AT_POINTS @ kernel[:, inputs.ravel()] @ AT_POINTS.T * is_new[:, None, None]
    rows = np.vstack([terms.transpose(2, 3, 1, 0).reshape(-1, len(bias)), bias])
    return np.ascontiguousarray(rows[:, outputs].swapaxes(0, 1), np.float32)


def _in_groups(channels: int) -> NDArray[Any]:
    return np.minimum(range(0, channels, GROUP), channels - GROUP)[:, None] + np.arange(GROUP)
