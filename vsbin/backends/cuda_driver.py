"""Asks NVIDIA's driver directly, which spares a machine with no GPU the seconds that torch takes to import."""

import ctypes
import sys


def driver_version() -> int | None:
    """None where there is no driver."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value
