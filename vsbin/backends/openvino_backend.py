"""The tuned CPU path."""

import io
import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vsbin.backends.base import Array, Backend, Fetch
from vsbin.backends.cache import Graph, cached_engine
from vsbin.models.catalogue import Model


@contextmanager
def _telemetry_hidden() -> Iterator[None]:
    """Importing OpenVINO reports usage over the network, unless it cannot find its telemetry package."""
    hide = "openvino_telemetry" not in sys.modules
    if hide:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hide:
            del sys.modules["openvino_telemetry"]


with _telemetry_hidden():
    import openvino

SETTINGS = {
    "PERFORMANCE_HINT": "LATENCY",
    # Left alone, OpenVINO would take sampling coordinates down to bf16 too. The graph says what may be.
    "INFERENCE_PRECISION_HINT": "f32",
    # The encoder at the other end of the pipe needs the cores as well.
    "ENABLE_CPU_PINNING": False,
}


_core = openvino.Core()
_ABILITIES = _core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
_RUNTIME = f"openvino {openvino.__version__} {_core.get_property('CPU', 'FULL_DEVICE_NAME')} {_ABILITIES}"


class OpenVINOBackend(Backend[Array]):
    arrays = np

    def __init__(self, model: Model, precision: str) -> None:
        self._model = model
        self.precision = precision if precision != "auto" else "bf16" if "BF16" in _ABILITIES else "fp32"
        self._requests: dict[Graph, Any] = {}

    def upload(self, array: NDArray[Any]) -> Array:
        return array

    def download(self, buffers: Sequence[Array]) -> Fetch:
        return lambda: buffers

    def run(self, step: str, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        graph = Graph.of(self._model, step, inputs, self.precision)
        if graph not in self._requests:
            engine = _load(graph)
            self._requests[graph] = engine.create_infer_request()
            weakref.finalize(self, _free_workspace, engine).atexit = False
        request = self._requests[graph]
        feed = {port: inputs[name] for port in request.model_inputs for name in port.names & inputs.keys()}
        return {name: array for port, array in request.infer(feed, share_inputs=True).items() for name in port.names}


@lru_cache(maxsize=16)
def _load(graph: Graph) -> Any:
    """Engines outlive their script, because an editor reloads it at each edit and mpv at each seek."""
    return _core.import_model(io.BytesIO(cached_engine(graph, _RUNTIME, _compile)), "CPU", SETTINGS)


def _free_workspace(engine: Any) -> None:
    # OpenVINO refuses while another clip is running the engine, and then that clip still needs the memory.
    with suppress(RuntimeError):
        engine.release_memory()


def _compile(graph: Graph) -> bytes:
    from vsbin.backends.export import export_onnx  # torch takes seconds to import, and a cached engine needs none

    engine = io.BytesIO()
    _core.compile_model(_core.read_model(export_onnx(graph)), "CPU", SETTINGS).export_model(engine)
    return engine.getvalue()
