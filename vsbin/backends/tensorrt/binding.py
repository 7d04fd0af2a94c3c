"""Binds a TensorRT engine to fixed addresses, which lets a GPU replay it as one CUDA graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vsbin.backends.cache import keep, recall
from vsbin.backends.graph import Graph
from vsbin.backends.tensorrt.build import IS_RTX, trt
from vsbin.backends.tensorrt.capture import captured, launch_aside
from vsbin.errors import Refusal


class BoundEngine:
    """Ready to run at full speed: its kernels are compiled, and its launches captured."""

    def __init__(self, engine: Any, graph: Graph, runtime: str, workspace: Tensor) -> None:
        """`runtime` and the graph name its kernels in the cache. Engines that share a workspace must take turns."""
        self._step, self.workspace = graph.step, workspace
        # The context only borrows these.
        self._engine, self._settings = engine, engine.create_runtime_config()
        self._settings.set_execution_context_allocation_strategy(trt.ExecutionContextAllocationStrategy.USER_MANAGED)
        # TensorRT-RTX compiles an engine's kernels for the card only now, and at each start unless they are kept.
        self._kernels, are_kept = self._settings.create_runtime_cache() if IS_RTX else None, False
        if self._kernels is not None:
            are_kept = bool((stored := recall("kernels", (runtime, graph))) and self._kernels.deserialize(stored))
            self._settings.set_runtime_cache(self._kernels)
        self._context = or_out_of_memory(engine.create_execution_context(self._settings))
        self._context.set_device_memory(workspace.data_ptr(), len(workspace))
        # An input that the step ignores is not among them.
        self._inputs, self._outputs = (self._bound(mode) for mode in (trt.TensorIOMode.INPUT, trt.TensorIOMode.OUTPUT))

        can_capture = self._context.is_stream_capturable if IS_RTX else lambda _: True
        self.cuda_graph = captured(self._launch, can_capture, workspace.device)
        self._stream = None if self.cuda_graph else torch.cuda.Stream(workspace.device)
        if self._kernels is not None and not are_kept:
            keep("kernels", (runtime, graph), bytes(self._kernels.serialize()))

    def __call__(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        _copy(self._inputs, inputs)
        if self.cuda_graph:
            self.cuda_graph.replay()
        elif self._stream:
            launch_aside(self._launch, self._stream)
        outputs = {name: torch.empty_like(fixed) for name, fixed in self._outputs.items()}
        _copy(outputs, self._outputs)
        return outputs

    def __del__(self) -> None:
        # They must go before the engine and the settings, which came first and so would go first.
        self.cuda_graph = self._context = None

    def _bound(self, mode: Any) -> dict[str, Tensor]:
        engine, buffers = self._engine, {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            if engine.get_tensor_mode(name) == mode:
                dtype = getattr(torch, np.dtype(trt.nptype(engine.get_tensor_dtype(name))).name)
                buffers[name] = self.workspace.new_zeros(tuple(engine.get_tensor_shape(name)), dtype=dtype)
                self._context.set_tensor_address(name, buffers[name].data_ptr())
        return buffers

    def _launch(self, stream: int) -> None:
        if not self._context.execute_async_v3(stream):
            raise Refusal(f"TensorRT could not run the {self._step} step; its own message is on stderr")


def _copy(targets: Mapping[str, Tensor], sources: Mapping[str, Tensor]) -> None:
    """With one kernel for all."""
    if targets:
        torch._foreach_copy_(list(targets.values()), [sources[name] for name in targets])


def or_out_of_memory(made: Any) -> Any:
    if made is None:
        raise Refusal("TensorRT could not load an engine; the GPU may be out of memory (see stderr)")
    return made
