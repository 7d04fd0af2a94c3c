"""The engines of one clip, for back ends that compile each step."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from vsbin.backends.base import Setup
from vsbin.backends.cache import has_engine
from vsbin.backends.graph import Graph, Layout
from vsbin.backends.survey import graphs_for
from vsbin.stream.plan import Plan


class Engines[Engine]:
    """All are loaded when the first is needed, so playback never stalls at a branch that it has not taken before."""

    def __init__(self, setup: Setup, runtime: str, load: Callable[[Graph], Engine], *, at_once: int) -> None:
        """`load` builds the engine if the cache lacks it. `at_once` is how many threads may call it."""
        self._setup, self._runtime, self._load, self._at_once = setup, runtime, load, at_once
        self._expected: tuple[Plan, Layout] | None = None
        self._has_spoken = False
        self.loaded: dict[Graph, Engine] = {}

    def expect(self, plan: Plan, layout: Layout) -> None:
        self._expected = plan, layout

    def ready(self, step: str, inputs: Mapping[str, Any]) -> Graph:
        """The key in `loaded` of the engine for these inputs."""
        model, precision = self._setup.model, self._setup.precision
        graph = Graph.of(model, step, inputs, precision)
        if graph not in self.loaded:
            expected = graphs_for(model, *self._expected, precision) if self._expected else []
            wanted = [one for one in dict.fromkeys([graph, *expected]) if one not in self.loaded]
            self._announce(wanted)
            with ThreadPoolExecutor(self._at_once) as threads:
                self.loaded |= zip(wanted, threads.map(self._load, wanted), strict=True)
        return graph

    def _announce(self, wanted: list[Graph]) -> None:
        if self._expected and not self._has_spoken and not all(has_engine(one, self._runtime) for one in wanted):
            self._has_spoken, layout = True, self._expected[1]
            self._setup.say(f"building engines for {layout.width}x{layout.height}; they are cached for next time")
