"""Finds every graph that a clip may need, without computing anything."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from vsbin.backends.cache import remembered
from vsbin.backends.graph import Graph, Layout
from vsbin.backends.rehearsal import Rehearsal
from vsbin.models.catalogue import Model
from vsbin.stream.plan import FRAME, SMALL, Plan
from vsbin.stream.source import SOURCE


def graphs_for(model: Model, plan: Plan, layout: Layout, precision: str) -> list[Graph]:
    """Remembered, because finding them needs torch."""

    def survey() -> bytes:
        surveyor = _Surveyor(model, precision)
        surveyor.perform(plan, lambda step, _: _blanks(layout.shapes(plan, step)), frames=1)
        return json.dumps([(graph.step, graph.shapes) for graph in surveyor.outputs]).encode()

    pictures = [layout.shapes(plan, step) for step in ([SOURCE] if plan.channels else [FRAME, SMALL])]
    return [
        Graph(model, step, tuple((name, tuple(shape)) for name, shape in shapes), precision)
        for step, shapes in json.loads(remembered("graphs", (model.digest, plan.to_json(), pictures), survey))
    ]


class _Blank(NamedTuple):
    shape: tuple[int, ...]
    nbytes: int = 0


def _blanks(shapes: Mapping[str, tuple[int, ...]]) -> dict[str, _Blank]:
    return {name: _Blank(shape) for name, shape in shapes.items()}


class _Surveyor(Rehearsal):
    def __init__(self, model: Model, precision: str) -> None:
        self._model, self._precision = model, precision
        self.outputs: dict[Graph, dict[str, _Blank]] = {}

    def run(self, step: str, inputs: Mapping[str, _Blank]) -> Mapping[str, _Blank]:
        from vsbin.backends.export import recorded, step_of

        graph = Graph.of(self._model, step, inputs, self._precision)
        if graph not in self.outputs:
            outputs = recorded(step_of(graph), graph.shapes)
            self.outputs[graph] = {name: _Blank(output.shape) for name, output in outputs.items()}
        return self.outputs[graph]

    def constant(self, value: float) -> _Blank:
        return _Blank((1, 1, 1, 1))
