"""Runs TensorRT engines on torch's GPU tensors, so results and state stay on the GPU."""

import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from vsbin.backends.base import Setup
from vsbin.backends.cache import cached_engine
from vsbin.backends.engines import Engines, EngineSet
from vsbin.backends.graph import Graph, Layout
from vsbin.backends.tensor_backend import TensorBackend
from vsbin.backends.tensorrt.binding import BoundEngine, or_out_of_memory
from vsbin.backends.tensorrt.build import IS_RTX, build_engine, in_either_form, polygraphy_trt, trt
from vsbin.backends.tensorrt.capture import setting_up
from vsbin.stream.plan import Plan

# Full TensorRT times its kernels on the card, so two builds at once would mislead each other.
BUILDS_AT_ONCE = 4 if IS_RTX else 1


class TensorRTBackend(TensorBackend):
    def __init__(self, setup: Setup) -> None:
        super().__init__(f"cuda:{setup.device}")
        self.precision, self.runtime = setup.precision, f"{trt.__name__} {trt.__version__} {self.hardware}"
        self._engines, self._say = Engines(setup, self.runtime, partial(_Set, self.device, self.runtime)), setup.say
        self._has_run = False

    def prepare(self, plan: Plan, layout: Layout) -> None:
        self._engines.expect(plan, layout)

    def run(self, step: str, inputs: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        with torch.cuda.device(self.device):
            outputs = self._engines.run(step, inputs)
        if not self._has_run:
            self._has_run = True
            if plain := [graph.step for graph, engine in self._engines.loaded.items() if not engine.cuda_graph]:
                self._say(f"CUDA could not capture {', '.join(plain)}; launching kernels one by one is slower")
        return outputs


class _Set(EngineSet[BoundEngine]):
    """Every clip queues on the GPU's default stream, so steps run one after another, and can share a workspace."""

    def __init__(self, device: torch.device, runtime: str) -> None:
        super().__init__()
        self._device, self._runtime = device, runtime
        weakref.finalize(self, _free_memory, device, self.loaded).atexit = False

    def load(self, graphs: Sequence[Graph]) -> list[BoundEngine]:
        with setting_up, ThreadPoolExecutor(BUILDS_AT_ONCE) as threads:
            _open(self._device)
            files = list(threads.map(lambda graph: cached_engine(graph, self._runtime, self._build), graphs))
            engines = [or_out_of_memory(_loader(self._device).deserialize_cuda_engine(file)) for file in files]
            workspace = self._workspace(max(engine.device_memory_size_v2 for engine in engines))
            return [BoundEngine(*each, self._runtime, workspace) for each in zip(engines, graphs, strict=True)]

    def run(self, engine: BoundEngine, inputs: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        return engine(inputs)

    def _workspace(self, size: int) -> Tensor:
        """CUDA graphs hold a workspace's address, so one that is too small stays with the engines that have it."""
        roomy = [engine.workspace for engine in self.loaded.values() if len(engine.workspace) >= size]
        return roomy[0] if roomy else torch.empty(size, dtype=torch.uint8, device=self._device)

    def _build(self, graph: Graph) -> bytes:
        with torch.cuda.device(self._device):
            _open(self._device)
            cards = [torch.cuda.get_device_capability(self._device)]
            return in_either_form(graph, lambda onnx: build_engine(onnx, cards, self._runtime))


def _open(device: torch.device) -> None:
    """A new thread has no CUDA context until it makes a call that needs one."""
    torch.cuda.current_stream(device).synchronize()


@cache
def _loader(device: torch.device) -> Any:
    """It must outlive its engines."""
    return trt.Runtime(polygraphy_trt.get_trt_logger())


def _free_memory(device: torch.device, engines: dict[Graph, BoundEngine]) -> None:
    with torch.cuda.device(device):
        # A frame that nobody fetched may still be running.
        torch.cuda.default_stream(device).synchronize()
        engines.clear()
        torch.cuda.empty_cache()
