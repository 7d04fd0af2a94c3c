"""OpenVINO itself, set up for the CPU."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from vsbin.backends.fused.library import WIDEST_VECTOR, Workers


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
    import openvino as openvino
    import openvino.passes

SETTINGS = {
    "PERFORMANCE_HINT": "LATENCY",
    # Left alone, OpenVINO would take all down to bf16. The graph says what may be.
    "INFERENCE_PRECISION_HINT": "f32",
    # The encoder at the other end of the pipe needs the cores as well.
    "ENABLE_CPU_PINNING": False,
}

# These hold OpenVINO, and the oneDNN inside it, to an instruction set. Our kernels follow the first.
LIMITS = [os.environ.get(name, "").upper() for name in ("OV_CPU_MAX_ISA", "ONEDNN_MAX_CPU_ISA")]
LANES = min(WIDEST_VECTOR, 4 if LIMITS[0] in ("SSE41", "AVX") else 8 if LIMITS[0].startswith("AVX2") else 16)

core = openvino.Core()
ABILITIES = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
# Older releases list bf16 whatever the limit.
HAS_BF16 = "BF16" in ABILITIES and LIMITS[0] != "AVX2"
CORES: int = core.get_property("CPU", "RANGE_FOR_STREAMS")[1]
NAME = f"openvino {openvino.__version__} {core.get_property('CPU', 'FULL_DEVICE_NAME')} {ABILITIES} {LIMITS}"
Tensor = openvino.Tensor
workers = Workers(CORES, LANES)
