"""Runs fused kernels on all cores, with the build of native/kernels/ that suits the processor."""

import ctypes
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vsbin.backends.fused.program import source_digest
from vsbin.errors import Refusal


def _build(lanes: int) -> ctypes.CDLL:
    (path,) = (path for path in files("vsbin_kernels").iterdir() if path.name.startswith(f"lanes{lanes}."))
    library = ctypes.CDLL(str(path))
    if built_from := getattr(library, "source_digest", None):
        built_from.restype = ctypes.c_char_p
    if not built_from or built_from().decode() != source_digest():
        raise Refusal(f"{path} was built for another version of vsbin; install vsbin again")
    return library


WIDEST_VECTOR: int = _build(4).widest_vector()


class Workers:
    def __init__(self, threads: int, lanes: int = WIDEST_VECTOR) -> None:
        self._work, self._threads = _build(lanes).work, threads
        self._helpers = ThreadPoolExecutor(threads, "vsbin kernels")

    def run(self, tasks: NDArray[Any], instructions: NDArray[Any], buffers: Sequence[NDArray[Any]]) -> None:
        """A helper that comes late finds no task left, so none is waited for."""
        addresses, progress = np.array([buffer.ctypes.data for buffer in buffers], np.uintp), np.zeros(2, np.int32)

        def work(_kept_alive: object) -> None:
            self._work(tasks.ctypes, len(tasks), instructions.ctypes, addresses.ctypes, progress.ctypes)

        for _ in range(min(self._threads, len(tasks)) - 1):
            self._helpers.submit(work, buffers)
        work(buffers)
