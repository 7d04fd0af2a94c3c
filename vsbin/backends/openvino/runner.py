"""Runs engines one at a time, all in one workspace."""

import ctypes
import math
import platform
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vsbin.backends.base import Array
from vsbin.backends.fused.library import Workers
from vsbin.backends.fused.workspace import CACHE_LINE
from vsbin.backends.openvino.engine import Engine
from vsbin.backends.openvino.runtime import Tensor


class Runner:
    def __init__(self, workers: Workers) -> None:
        self._workers, self._workspace = workers, _aligned([0], np.uint8)
        self._requests: dict[Engine, dict[int, Any]] = {}

    def run(self, engine: Engine, inputs: Mapping[str, Array]) -> dict[str, Array]:
        recipe = engine.recipe
        if is_new := engine not in self._requests:
            self._requests[engine] = {number: each.create_infer_request() for number, each in engine.networks.items()}
        if len(self._workspace) < recipe.workspace_bytes:
            self._workspace = _aligned([recipe.workspace_bytes], np.uint8)
        given = [np.ascontiguousarray(inputs[name], np.float32) for name in recipe.inputs]
        outputs = {name: _aligned(shape, np.float32) for name, shape in recipe.outputs.items()}
        buffers = [self._workspace, *given, *outputs.values()]
        for number, stage in enumerate(recipe.stages):
            self._workers.run(stage.tasks, stage.instructions, buffers)
            if request := self._requests[engine].get(number):
                _infer(request, stage.ports, buffers)
        if is_new and engine.networks:
            # Each network has just dropped the buffers that it came with, into a heap that nothing else uses.
            return_free_memory()
        return outputs


def return_free_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _aligned(shape: Sequence[int], kind: type[np.generic]) -> NDArray[Any]:
    length = math.prod(shape) * np.dtype(kind).itemsize
    block = np.empty(length + CACHE_LINE, np.uint8)
    return block[-block.ctypes.data % CACHE_LINE :][:length].view(kind).reshape(shape)


def _infer(request: Any, ports: Mapping[str, tuple[int, int]], buffers: Sequence[NDArray[Any]]) -> None:
    """It reads and writes the buffers themselves."""
    for port in (*request.model_inputs, *request.model_outputs):
        for name in port.names & ports.keys():
            number, offset = ports[name]
            memory = buffers[number].reshape(-1).view(np.uint8)[offset:]
            request.set_tensor(port, Tensor(memory, port.shape, port.element_type))
    request.infer(share_outputs=True)
