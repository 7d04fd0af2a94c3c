"""Runs TensorRT engines on torch's GPU tensors, so results and state stay on the GPU."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from vsbin.backends.cache import Graph, cached_engine
from vsbin.backends.cuda_driver import driver_version
from vsbin.backends.export import export_onnx
from vsbin.backends.fixed_step import FixedStep
from vsbin.backends.tensor_backend import TensorBackend
from vsbin.backends.tensorrt_build import build_engine, polygraphy_trt, trt
from vsbin.errors import Refusal
from vsbin.models.catalogue import Model

# torch captures one CUDA graph at a time, and a script may hold several instances.
_capturing = threading.Lock()


class TensorRTBackend(TensorBackend):
    def __init__(self, model: Model, precision: str, device: str) -> None:
        super().__init__(device)
        self._model, self._precision = model, precision
        self._steps: dict[Graph, FixedStep] = {}
        with torch.cuda.device(device):
            self._runtime = trt.Runtime(polygraphy_trt.get_trt_logger())

    def run(self, step: str, inputs: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        graph = Graph.of(self._model, step, inputs, self._precision)
        with torch.cuda.device(self.device):
            if graph not in self._steps:
                engine = self._load(graph)
                with _capturing:
                    self._steps[graph] = bind(engine, self.device, lambda: torch.cuda.current_stream().cuda_stream)
            return self._steps[graph](inputs)

    def _load(self, graph: Graph) -> Any:
        card = f"{torch.cuda.get_device_name()} {torch.cuda.get_device_capability()} driver {driver_version()}"
        stored = cached_engine(graph, f"{trt.__name__} {trt.__version__} {card}", _build)
        return _or_out_of_memory(self._runtime.deserialize_cuda_engine(stored))


def bind(engine: Any, device: torch.device, current_stream: Callable[[], int]) -> FixedStep:
    """Gives each of the engine's tensors a buffer of its own."""
    context = _or_out_of_memory(engine.create_execution_context())
    inputs, outputs = {}, {}
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        buffer = torch.zeros(tuple(engine.get_tensor_shape(name)), dtype=torch.float32, device=device)
        context.set_tensor_address(name, buffer.data_ptr())
        if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT:
            outputs[name] = buffer
        else:
            inputs[name] = buffer

    def launch() -> None:
        if not context.execute_async_v3(current_stream()):
            raise Refusal(f"TensorRT could not run {engine.name}; its own message is on stderr")

    return FixedStep(inputs, outputs, launch)


def _or_out_of_memory(made: Any) -> Any:
    if made is None:
        raise Refusal("TensorRT could not load an engine; the GPU may be out of memory (see stderr)")
    return made


def _build(graph: Graph) -> bytes:
    return build_engine(export_onnx(graph), for_this_gpu=True)
