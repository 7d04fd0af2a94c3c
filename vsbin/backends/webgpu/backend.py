"""Any maker's GPU, through ONNX Runtime. Results stay on the device."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vsbin.backends.base import Array, Backend, Fetch, Setup
from vsbin.backends.cache import cached_engine
from vsbin.backends.engines import Engines, EngineSet
from vsbin.backends.graph import Graph, Layout
from vsbin.backends.webgpu.provider import open_session, ort, runtime
from vsbin.stream.plan import Plan

# All sessions in a process queue their work on one device.
_queueing = threading.RLock()


class OnDevice:
    """A step's output. It comes to the host only when it is read as an array."""

    def __init__(self, value: Any, session: Any) -> None:
        # Freeing a value after its session is a crash.
        self._session = session
        self.value, self.shape, self.nbytes = value, tuple(value.shape()), value.tensor_size_in_bytes()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = np.empty(self.shape, np.float32)
        with _queueing:
            ort.copy_tensors([self.value], [ort.OrtValue.ortvalue_from_numpy(array)])
        return array

    def __del__(self) -> None:
        with _queueing:
            del self.value


class WebGPUBackend(Backend[Array | OnDevice]):
    # Not every adapter has 16-bit shaders.
    precision = "fp32"

    def __init__(self, setup: Setup) -> None:
        self.runtime = runtime(setup.device)
        self._engines = Engines(replace(setup, precision=self.precision), "onnx", partial(_Set, setup.device))

    def prepare(self, plan: Plan, layout: Layout) -> None:
        self._engines.expect(plan, layout)

    def upload(self, array: NDArray[Any]) -> Array:
        return array

    def download(self, buffers: Sequence[Array | OnDevice]) -> Fetch:
        arrays = [np.asarray(buffer) for buffer in buffers]
        return lambda: arrays

    def run(self, step: str, inputs: Mapping[str, Array | OnDevice]) -> Mapping[str, OnDevice]:
        return self._engines.run(step, inputs)


class _Set(EngineSet[Any]):
    """Of ONNX Runtime's sessions."""

    def __init__(self, device: int) -> None:
        super().__init__()
        self._device = device

    def load(self, graphs: Sequence[Graph]) -> list[Any]:
        return [_load(self._device, graph) for graph in graphs]

    def run(self, session: Any, inputs: Mapping[str, Array | OnDevice]) -> Mapping[str, OnDevice]:
        names = [port.name for port in session.get_outputs()]
        with _queueing:
            binding = session.io_binding()
            for port in session.get_inputs():
                if isinstance(buffer := inputs[port.name], OnDevice):
                    binding.bind_ortvalue_input(port.name, buffer.value)
                else:
                    binding.bind_cpu_input(port.name, np.ascontiguousarray(buffer, np.float32))
            for name in names:
                binding.bind_output(name, "webgpu")
            try:
                session.run_with_iobinding(binding)
            finally:
                # The outputs keep the binding alive, and it would keep the inputs beyond their own sessions.
                binding.clear_binding_inputs()
            return {name: OnDevice(value, session) for name, value in zip(names, binding.get_outputs(), strict=True)}


def _load(device: int, graph: Graph) -> Any:
    """The cached engine is the ONNX file, since shaders are compiled as they are first run."""
    onnx = cached_engine(graph, "onnx", _export)
    with _queueing:
        return open_session(onnx, device)


def _export(graph: Graph) -> bytes:
    # torch takes seconds to import, and a cached engine needs none.
    from vsbin.backends.export import export_onnx
    from vsbin.backends.webgpu.forms import FORMS

    return export_onnx(graph, FORMS)
