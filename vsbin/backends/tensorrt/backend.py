"""Runs TensorRT engines on torch's GPU tensors, so results and state stay on the GPU."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from vsbin.backends.base import Setup
from vsbin.backends.cache import cached_engine
from vsbin.backends.engines import Engines
from vsbin.backends.export import export_onnx
from vsbin.backends.graph import Graph, Layout
from vsbin.backends.tensor_backend import TensorBackend
from vsbin.backends.tensorrt.binding import Bindings, or_out_of_memory
from vsbin.backends.tensorrt.build import build_engine, polygraphy_trt, trt
from vsbin.backends.tensorrt.forms import FORMS
from vsbin.stream.plan import Plan


class TensorRTBackend(TensorBackend):
    def __init__(self, setup: Setup) -> None:
        super().__init__(f"cuda:{setup.device}")
        self.precision, self.runtime = setup.precision, f"{trt.__name__} {trt.__version__} {self.hardware}"
        with torch.cuda.device(self.device):
            loader = trt.Runtime(polygraphy_trt.get_trt_logger())
        # A build times its kernels on the card, so two at once would mislead each other.
        self._engines = Engines(setup, self.runtime, partial(_load, loader, self.device, self.runtime), at_once=1)
        self._bindings = Bindings[Graph](self.device, lambda: torch.cuda.current_stream().cuda_stream)

    def prepare(self, plan: Plan, layout: Layout) -> None:
        self._engines.expect(plan, layout)

    def run(self, step: str, inputs: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        graph = self._engines.ready(step, inputs)
        with torch.cuda.device(self.device):
            return self._bindings.step(graph, self._engines.loaded, self.runtime)(inputs)


def _load(loader: Any, device: torch.device, runtime: str, graph: Graph) -> Any:
    with torch.cuda.device(device):
        # This thread is new, and has no CUDA context until it makes a call that needs one.
        torch.cuda.current_stream().synchronize()
        return or_out_of_memory(loader.deserialize_cuda_engine(cached_engine(graph, runtime, _build)))


def _build(graph: Graph) -> bytes:
    return build_engine(export_onnx(graph, FORMS), for_this_gpu=True)
