"""The tuned CPU path."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from vsbin.backends.base import Array, Backend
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


class OpenVINOBackend(Backend[Array]):
    def __init__(self, model: Model, precision: str) -> None:
        self._model = model
        self._core = openvino.Core()
        abilities = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precision = precision if precision != "auto" else "bf16" if "BF16" in abilities else "fp32"
        processor = self._core.get_property("CPU", "FULL_DEVICE_NAME")
        self._runtime = f"openvino {openvino.__version__} {processor} {abilities}"
        self._requests: dict[str, Any] = {}

    def upload(self, array: Array) -> Array:
        return array

    def download(self, buffer: Array) -> Array:
        return buffer

    def run(self, step: str, inputs: Sequence[Array]) -> Sequence[Array]:
        if step not in self._requests:
            graph = Graph(self._model, step, tuple(array.shape for array in inputs), self.precision)
            engine = io.BytesIO(cached_engine(graph, self._runtime, self._compile))
            self._requests[step] = self._core.import_model(engine, "CPU", SETTINGS).create_infer_request()
        request = self._requests[step]
        named = {f"in{index}": array for index, array in enumerate(inputs)}
        feed = {port: named[name] for port in request.model_inputs for name in port.names & named.keys()}
        return request.infer(feed, share_inputs=True).to_tuple()

    def _compile(self, graph: Graph) -> bytes:
        from vsbin.backends.export import export_onnx  # torch takes seconds to import, and a cached engine needs none

        engine = io.BytesIO()
        self._core.compile_model(self._core.read_model(export_onnx(graph)), "CPU", SETTINGS).export_model(engine)
        return engine.getvalue()
