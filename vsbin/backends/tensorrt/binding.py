"""Gives TensorRT's engines their memory: buffers of their own, and one workspace for all."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import torch
from torch import Tensor

from vsbin.backends.cache import keep, recall
from vsbin.backends.tensorrt.build import IS_RTX, trt
from vsbin.backends.tensorrt.fixed_step import FixedStep
from vsbin.errors import Refusal


class Bindings[Key: Hashable]:
    """Steps run one after another on one stream, so the largest one's workspace serves them all."""

    def __init__(self, device: torch.device, current_stream: Callable[[], int]) -> None:
        self._device, self._current_stream = device, current_stream
        self._workspace = torch.empty(0, dtype=torch.uint8, device=device)
        self._steps: dict[Key, FixedStep] = {}

    def step(self, key: Key, engines: Mapping[Key, Any], runtime: str) -> FixedStep:
        """`engines` are all that are loaded. `runtime` and the key's `repr` name the step's kernels in the cache."""
        if key not in self._steps:
            size = max(engine.device_memory_size_v2 for engine in engines.values())
            if size > len(self._workspace):
                # Their CUDA graphs hold the old address, and may still be running.
                getattr(torch, self._device.type).synchronize(self._device)
                self._steps.clear()
                self._workspace = torch.empty(size, dtype=torch.uint8, device=self._device)
            self._steps[key] = self._bind(engines[key], (runtime, key))
        return self._steps[key]

    def _bind(self, engine: Any, identity: object) -> FixedStep:
        settings = engine.create_runtime_config()
        settings.set_execution_context_allocation_strategy(trt.ExecutionContextAllocationStrategy.USER_MANAGED)
        # TensorRT-RTX compiles an engine's kernels for the card only now, and at each launch unless they are kept.
        kernels, are_kept = settings.create_runtime_cache() if IS_RTX else None, False
        if kernels is not None:
            are_kept = bool((stored := recall("kernels", identity)) and kernels.deserialize(stored))
            settings.set_runtime_cache(kernels)
        context = or_out_of_memory(engine.create_execution_context(settings))
        context.set_device_memory(self._workspace.data_ptr(), len(self._workspace))

        inputs: dict[str, Tensor] = {}
        outputs: dict[str, Tensor] = {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            buffer = torch.zeros(tuple(engine.get_tensor_shape(name)), dtype=torch.float32, device=self._device)
            context.set_tensor_address(name, buffer.data_ptr())
            (outputs if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT else inputs)[name] = buffer

        current_stream = self._current_stream

        # The context only borrows its settings and kernels, so they are held with it.
        def launch(_held: object = (settings, kernels)) -> None:
            if not context.execute_async_v3(current_stream()):
                raise Refusal(f"TensorRT could not run {engine.name}; its own message is on stderr")

        step = FixedStep(inputs, outputs, launch)
        if kernels is not None and not are_kept:
            keep("kernels", identity, bytes(kernels.serialize()))
        return step


def or_out_of_memory(made: Any) -> Any:
    if made is None:
        raise Refusal("TensorRT could not load an engine; the GPU may be out of memory (see stderr)")
    return made
