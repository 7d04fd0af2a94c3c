"""Runs TensorRT engines on torch's GPU tensors, so results and state stay on the GPU."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from vsbin.backends.cache import Graph, cached_engine
from vsbin.backends.cuda_driver import driver_version
from vsbin.backends.export import export_onnx
from vsbin.backends.tensorrt_build import build_engine, polygraphy_trt, trt
from vsbin.backends.torch_backend import TensorBackend
from vsbin.errors import Refusal
from vsbin.models.catalogue import Model


class TensorRTBackend(TensorBackend):
    def __init__(self, model: Model, precision: str, device: str) -> None:
        super().__init__(device)
        self._model, self._precision = model, precision
        with torch.cuda.device(device):
            self._runtime = trt.Runtime(polygraphy_trt.get_trt_logger())
        self._stream = torch.cuda.Stream(device)
        self._loaded: dict[str, tuple[Any, Any]] = {}

    def run(self, step: str, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        with torch.cuda.device(self.device):
            if step not in self._loaded:
                self._loaded[step] = self._load(step, inputs)
            engine, context = self._loaded[step]
            named = {f"in{index}": tensor for index, tensor in enumerate(inputs)}
            outputs = []
            for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
                if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT:
                    shape = tuple(engine.get_tensor_shape(name))
                    named[name] = torch.empty(shape, dtype=torch.float32, device=self.device)
                    outputs.append(named[name])
                context.set_tensor_address(name, named[name].data_ptr())

            # TensorRT stalls the whole device on the default stream. Waiting both ways puts our
            # stream in order with it, and with torch's reuse of freed memory.
            ambient = torch.cuda.current_stream()
            self._stream.wait_stream(ambient)
            if not context.execute_async_v3(self._stream.cuda_stream):
                raise Refusal(f"TensorRT could not run the {step} engine; its own message is on stderr")
            ambient.wait_stream(self._stream)
        return outputs

    def _load(self, step: str, inputs: Sequence[Tensor]) -> tuple[Any, Any]:
        graph = Graph(self._model, step, tuple(tuple(tensor.shape) for tensor in inputs), self._precision)
        card = f"{torch.cuda.get_device_name()} {torch.cuda.get_device_capability()} driver {driver_version()}"
        stored = cached_engine(graph, f"{trt.__name__} {trt.__version__} {card}", _build)
        engine = self._runtime.deserialize_cuda_engine(stored)
        context = None if engine is None else engine.create_execution_context()
        if context is None:
            raise Refusal(f"TensorRT could not load the {step} engine; the GPU may be out of memory (see stderr)")
        return engine, context


def _build(graph: Graph) -> bytes:
    return build_engine(export_onnx(graph), for_this_gpu=True)
