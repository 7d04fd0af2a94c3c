"""OpenVINO itself, set up for the CPU."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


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
    # Left alone, OpenVINO would take all down to bf16. The graph says what may be.
    "INFERENCE_PRECISION_HINT": "f32",
    # The encoder at the other end of the pipe needs the cores as well.
    "ENABLE_CPU_PINNING": False,
}


core = openvino.Core()
ABILITIES = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
CORES: int = core.get_property("CPU", "RANGE_FOR_STREAMS")[1]
NAME = f"openvino {openvino.__version__} {core.get_property('CPU', 'FULL_DEVICE_NAME')} {ABILITIES}"
Tensor = openvino.Tensor
