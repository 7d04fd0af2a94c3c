"""Finds which TensorRT to use without importing one, since the two cannot be counted on to share a process."""

import os
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

# The first that is installed is used. These are their modules, and the oldest releases that serve.
OLDEST = {"tensorrt": (11,), "tensorrt_rtx": (1, 7)}
# Each is published plain, and for each CUDA.
SUFFIXES = ("", "_cu13", "_cu12")


def usable_module() -> str | None:
    """Polygraphy's own switch puts TensorRT-RTX first."""
    order = reversed(OLDEST) if os.environ.get("POLYGRAPHY_USE_TENSORRT_RTX", "0") != "0" else iter(OLDEST)
    return next((module for module in order if _release(module) >= OLDEST[module]), None)


def too_old() -> str:
    """Names a release that is installed and does not serve."""
    old = ((module, found) for module, oldest in OLDEST.items() if () < (found := _release(module)) < oldest)
    return " and ".join(f"{module} {'.'.join(map(str, found))}" for module, found in old)


def _release(module: str) -> tuple[int, ...]:
    for suffix in SUFFIXES:
        with suppress(PackageNotFoundError):
            return tuple(map(int, version(module + suffix).split(".")[:2]))
    return ()
