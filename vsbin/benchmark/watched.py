"""A back end that notes where another's time goes."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from vsbin.backends.base import Backend, Fetch
from vsbin.backends.graph import Layout
from vsbin.stream.plan import Plan

TRANSFER = "transfer"


class Watched[Buffer](Backend[Buffer]):
    """A GPU works while the host goes on, so its time shows as transfer."""

    def __init__(self, backend: Backend[Buffer]) -> None:
        self._backend, self.arrays = backend, backend.arrays
        self.precision, self.runtime = backend.precision, backend.runtime
        self.seconds: dict[str, float] = defaultdict(float)
        self.runs = Counter[str]()

    @contextmanager
    def _timing(self, part: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[part] += time.perf_counter() - started

    def prepare(self, plan: Plan, layout: Layout) -> None:
        self._backend.prepare(plan, layout)

    def upload(self, array: NDArray[Any]) -> Buffer:
        with self._timing(TRANSFER):
            return self._backend.upload(array)

    def download(self, buffers: Sequence[Buffer]) -> Fetch:
        with self._timing(TRANSFER):
            return self._timing(TRANSFER)(self._backend.download(buffers))

    def run(self, step: str, inputs: Mapping[str, Buffer]) -> Mapping[str, Buffer]:
        self.runs[step] += 1
        with self._timing(step):
            return self._backend.run(step, inputs)

    def kernels(self) -> Mapping[str, int]:
        return self._backend.kernels()

    def is_out_of_memory(self, error: Exception) -> bool:
        return self._backend.is_out_of_memory(error)
