"""Loads ONNX Runtime and its WebGPU provider, and finds the adapters that it can use."""

import os
import sys
from functools import cache
from importlib import import_module
from typing import Any

from vsbin.backends.webgpu import vulkan

# ONNX Runtime reports usage over the network unless it finds this as it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
ort = import_module("onnxruntime")
_plugin = import_module("onnxruntime_ep_webgpu")


@cache
def adapters() -> list[Any]:
    """A software one is among them only under ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1."""

    def listed() -> list[Any]:
        return [device for device in ort.get_ep_devices() if device.ep_name == _plugin.get_ep_name()]

    # Another filter in the script may have registered it.
    if not listed():
        ort.register_execution_provider_library("vsbin-webgpu", _plugin.get_library_path())
    return listed()


@cache
def _vulkan_devices() -> dict[str, bool]:
    """Windows and macOS go through Direct3D and Metal."""
    return vulkan.devices() if sys.platform == "linux" else {}


def has_hardware() -> bool:
    is_driven = sys.platform != "linux" or any(_vulkan_devices().values())
    return is_driven and any(adapter.device.type == ort.OrtHardwareDeviceType.GPU for adapter in adapters())


def runtime(device: int) -> str:
    cards = [
        (
            one.ep_metadata.get("version"),
            one.device.vendor_id,
            one.device.device_id,
            one.device.metadata.get("Description"),
        )
        for one in adapters()
    ]
    return f"onnxruntime {ort.__version__} adapter {device} of {cards} {list(_vulkan_devices())}"


def open_session(onnx: bytes, device: int) -> Any:
    options = ort.SessionOptions()
    # A node on the CPU would cost a round trip, and go unnoticed.
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings = {
        # With channels last, a 2×2 convolution of stride 2 on 27 channels gives wrong values.
        "preferredLayout": "NCHW",
        "powerPreference": "high-performance",
        "adapterIndex": str(device),
    }
    options.add_provider_for_devices(adapters()[:1], settings)
    # Its fallback would print on stdout, and then run on the CPU.
    return ort.InferenceSession(onnx, options, enable_fallback=False)
