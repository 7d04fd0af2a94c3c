"""The tuned CPU path."""

import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from typing import Any

from numpy.typing import NDArray

from vsbin.backends.base import Array, Backend, Fetch, Setup
from vsbin.backends.cache import cached_engine
from vsbin.backends.engines import Engines, EngineSet
from vsbin.backends.fused.recipe import Recipe
from vsbin.backends.graph import Graph, Layout
from vsbin.backends.openvino.engine import Engine, for_this_processor
from vsbin.backends.openvino.runner import Runner, return_free_memory
from vsbin.backends.openvino.runtime import CORES, HAS_BF16, NAME, workers
from vsbin.stream.plan import Plan


class OpenVINOBackend(Backend[Array]):
    runtime = NAME

    def __init__(self, setup: Setup) -> None:
        fastest = "bf16" if HAS_BF16 else "fp32"
        self.precision = fastest if setup.precision == "auto" else setup.precision
        self._engines = Engines(replace(setup, precision=self.precision), NAME, _Set)

    def prepare(self, plan: Plan, layout: Layout) -> None:
        self._engines.expect(plan, layout)

    def upload(self, array: NDArray[Any]) -> Array:
        return array

    def download(self, buffers: Sequence[Array]) -> Fetch:
        return lambda: buffers

    def run(self, step: str, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        return self._engines.run(step, inputs)

    def kernels(self) -> Mapping[str, int]:
        return {graph.step: engine.kernels() for graph, engine in self._engines.loaded.items()}


class _Set(EngineSet[Engine]):
    """One step keeps all cores busy, so clips lose little by taking turns."""

    def __init__(self) -> None:
        super().__init__()
        self._runner = Runner(workers)
        weakref.finalize(self, _free_memory, self.loaded).atexit = False

    def load(self, graphs: Sequence[Graph]) -> list[Engine]:
        with ThreadPoolExecutor(CORES) as threads:
            return list(threads.map(_load, graphs))

    def run(self, engine: Engine, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        return self._runner.run(engine, inputs)


@lru_cache(maxsize=32)
def _load(graph: Graph) -> Engine:
    """An engine's weights outlive its script, because an editor reloads it at each edit and mpv at each seek."""
    return Engine(Recipe.from_bytes(cached_engine(graph, NAME, _build)))


def _free_memory(engines: Mapping[Graph, Engine]) -> None:
    for engine in engines.values():
        engine.free_memory()
    return_free_memory()


def _build(graph: Graph) -> bytes:
    # torch takes seconds to import, and a cached engine needs none.
    from vsbin.backends.export import step_of
    from vsbin.backends.fused.compiler import compiled

    return for_this_processor(compiled(step_of(graph), graph.shapes)).to_bytes()
