"""The tuned CPU path."""

import io
import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vsbin.backends.base import Array, Backend, Fetch, Setup
from vsbin.backends.cache import cached_engine
from vsbin.backends.engines import Engines
from vsbin.backends.graph import Graph, Layout
from vsbin.stream.plan import Plan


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
    runtime = _RUNTIME

    def __init__(self, setup: Setup) -> None:
        fastest = "bf16" if "BF16" in _ABILITIES else "fp32"
        self.precision = fastest if setup.precision == "auto" else setup.precision
        cores = _core.get_property("CPU", "RANGE_FOR_STREAMS")[1]
        self._engines = Engines(replace(setup, precision=self.precision), _RUNTIME, _load, at_once=cores)
        self._requests: dict[Graph, Any] = {}

    def prepare(self, plan: Plan, layout: Layout) -> None:
        self._engines.expect(plan, layout)

    def upload(self, array: NDArray[Any]) -> Array:
        return array

    def download(self, buffers: Sequence[Array]) -> Fetch:
        return lambda: buffers

    def run(self, step: str, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        graph = self._engines.ready(step, inputs)
        if graph not in self._requests:
            engine = self._engines.loaded[graph]
            self._requests[graph] = engine.create_infer_request()
            weakref.finalize(self, _free_workspace, engine).atexit = False
        request = self._requests[graph]
        feed = {port: inputs[name] for port in request.model_inputs for name in port.names & inputs.keys()}
        # The engine writes straight into the results.
        outputs = {port: np.empty(tuple(port.shape), np.float32) for port in request.model_outputs}
        for port, array in outputs.items():
            request.set_tensor(port, openvino.Tensor(array, shared_memory=True))
        request.infer(feed, share_inputs=True, share_outputs=True)
        return {name: array for port, array in outputs.items() for name in port.names}

    def kernels(self) -> Mapping[str, int]:
        return {
            graph.step: sum(map(_is_kernel, engine.get_runtime_model().get_ops()))
            for graph, engine in self._engines.loaded.items()
        }


def _is_kernel(node: Any) -> bool:
    """Inputs, constants and nodes that only rename memory run nothing."""
    kind, method = (node.get_rt_info()[key].astype(str) for key in ("layerType", "primitiveType"))
    is_view = kind in ("Concatenation", "Split") and method.startswith("unknown")
    is_constant = all(port.get_node().get_rt_info()["layerType"].astype(str) == "Const" for port in node.input_values())
    return not (is_view or is_constant or kind in ("Reshape", "Output") or node.get_friendly_name().endswith("_fake"))


@lru_cache(maxsize=32)
def _load(graph: Graph) -> Any:
    """Engines outlive their script, because an editor reloads it at each edit and mpv at each seek."""
    return _core.import_model(io.BytesIO(cached_engine(graph, _RUNTIME, _compile)), "CPU", SETTINGS)


def _free_workspace(engine: Any) -> None:
    # OpenVINO refuses while another clip is running the engine, and then that clip still needs the memory.
    with suppress(RuntimeError):
        engine.release_memory()


def _compile(graph: Graph) -> bytes:
    # torch takes seconds to import, and a cached engine needs none.
    from vsbin.backends.export import export_onnx
    from vsbin.backends.openvino.forms import FORMS

    engine = io.BytesIO()
    _core.compile_model(_core.read_model(export_onnx(graph, FORMS)), "CPU", SETTINGS).export_model(engine)
    return engine.getvalue()
