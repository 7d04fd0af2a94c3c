"""Notes what the back ends run and where their time goes, for a filter that is made as any script makes it."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from numpy.typing import NDArray

from vsbin.backends import choose
from vsbin.backends.base import Backend, Fetch, Setup
from vsbin.backends.graph import Graph

TRANSFER = "transfer"


class Watch:
    """A GPU works while the host goes on, so its time shows as transfer."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self.runs = Counter[Graph]()
        # The one that was opened last.
        self.backend: Backend[Any] | None = None

    def clear(self) -> None:
        self.seconds.clear()
        self.runs.clear()

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[part] += time.perf_counter() - started

    def kernels(self) -> int:
        """In all runs so far, where the back end tells."""
        counts = self.backend.kernels() if self.backend else {}
        return sum(counts.get(graph.step, 0) * runs for graph, runs in self.runs.items())


@contextmanager
def watching() -> Iterator[Watch]:
    """Watches every back end that is opened meanwhile."""
    watch, unprobed = Watch(), choose.unprobed

    def watched(name: str, setup: Setup) -> _Watched:
        watch.backend = unprobed(name, setup)
        return _Watched(watch.backend, setup, watch)

    with patch.object(choose, "unprobed", watched):
        yield watch


class _Watched:
    def __init__(self, backend: Backend[Any], setup: Setup, watch: Watch) -> None:
        self._backend, self._model, self._watch = backend, setup.model, watch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def upload(self, array: NDArray[Any]) -> Any:
        with self._watch.timing(TRANSFER):
            return self._backend.upload(array)

    def download(self, buffers: Sequence[Any]) -> Fetch:
        with self._watch.timing(TRANSFER):
            return self._watch.timing(TRANSFER)(self._backend.download(buffers))

    def run(self, step: str, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        self._watch.runs[Graph.of(self._model, step, inputs, self._backend.precision)] += 1
        with self._watch.timing(step):
            return self._backend.run(step, inputs)
