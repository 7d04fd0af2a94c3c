"""Asks the system about NVIDIA's cards, which spares a machine with none the seconds that torch takes to import."""

import ctypes
import sys
from functools import cache
from pathlib import Path

PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA_VENDOR, DISPLAY_CLASS = "0x10de", "0x03"
VERSION_LENGTH = 80


def _library(on_windows: str, elsewhere: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(on_windows if sys.platform == "win32" else elsewhere)
    except OSError:
        return None


def driver_version() -> int | None:
    """The newest CUDA that the driver runs. None where there is no driver."""
    if not (driver := _library("nvcuda.dll", "libcuda.so.1")):
        return None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value


@cache
def driver_build() -> str:
    """Changes with every update of the driver, most of which keep its CUDA version."""
    build = ctypes.create_string_buffer(VERSION_LENGTH)
    if (nvml := _library("nvml.dll", "libnvidia-ml.so.1")) and nvml.nvmlInit_v2() == 0:
        nvml.nvmlSystemGetDriverVersion(build, VERSION_LENGTH)
        nvml.nvmlShutdown()
    return f"{build.value.decode()} for CUDA {driver_version()}"


def has_card() -> bool:
    """Linux lists a card that has no driver too, as in a container that was started without its GPUs."""
    return driver_version() is not None or any(
        vendor.read_text().startswith(NVIDIA_VENDOR) and vendor.with_name("class").read_text().startswith(DISPLAY_CLASS)
        for vendor in PCI_DEVICES.glob("*/vendor")
    )
