"""Loads and shares engines, for back ends that compile each step."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from vsbin.backends.base import Setup
from vsbin.backends.cache import has_engine
from vsbin.backends.graph import Graph, Layout
from vsbin.backends.sharing import shared
from vsbin.backends.survey import graphs_for
from vsbin.stream.plan import Plan


class EngineSet[Engine](ABC):
    """A model's engines at one frame size, with the memory that they work in. Its clips take turns by `turn`."""

    def __init__(self) -> None:
        self.loaded: dict[Graph, Engine] = {}
        self.turn = threading.Lock()

    @abstractmethod
    def load(self, graphs: Sequence[Graph]) -> Iterable[Engine]:
        """Builds those that the cache lacks."""

    @abstractmethod
    def run(self, engine: Engine, inputs: Mapping[str, Any]) -> Mapping[str, Any]: ...


class Engines[Engine]:
    """One clip's use of a set. Its first run loads all it may need, so playback never stalls at a new branch."""

    def __init__(self, setup: Setup, runtime: str, new_set: Callable[[], EngineSet[Engine]]) -> None:
        """`runtime` is what the cache keeps these engines under."""
        self._setup, self._runtime, self._new_set = setup, runtime, new_set
        self._expected: tuple[Plan, Layout] | None = None
        self._set: EngineSet[Engine] | None = None

    @property
    def loaded(self) -> Mapping[Graph, Engine]:
        return dict(self._set.loaded) if self._set else {}

    def expect(self, plan: Plan, layout: Layout) -> None:
        self._expected, self._set = (plan, layout), None

    def run(self, step: str, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        graph = Graph.of(self._setup.model, step, inputs, self._setup.precision)
        engines = self._set = self._set or self._joined()
        with engines.turn:
            if graph not in engines.loaded:
                _load_missing(engines, [graph])
            return engines.run(engines.loaded[graph], inputs)

    def _joined(self) -> EngineSet[Engine]:
        setup, size, graphs = self._setup, None, []
        if self._expected:
            plan, layout = self._expected
            size, graphs = f"{layout.width}x{layout.height}", graphs_for(setup.model, plan, layout, setup.precision)
        engines = shared((self._runtime, setup.model.digest, setup.precision, setup.device, size), self._new_set)
        if not all(graph in engines.loaded or has_engine(graph, self._runtime) for graph in graphs):
            setup.say(f"building engines for {size}; they are cached for next time")
        with engines.turn:
            _load_missing(engines, graphs)
        return engines


def _load_missing[Engine](engines: EngineSet[Engine], graphs: Sequence[Graph]) -> None:
    if missing := [graph for graph in graphs if graph not in engines.loaded]:
        engines.loaded |= zip(missing, engines.load(missing), strict=True)
