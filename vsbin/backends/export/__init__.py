"""Exports one step of a model to ONNX, for fixed shapes. The graph's own types set its precision.

The step runs on symbols, so nothing is computed and no global changes. torch's own exporters take seconds a step.
"""

from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType

import torch

from vsbin.backends.export import arithmetic, layout, spatial
from vsbin.backends.export.onnx_file import serialised
from vsbin.backends.export.symbol import Recording, Rules, Symbol
from vsbin.backends.graph import Graph, Shapes
from vsbin.models.catalogue import Model
from vsbin.models.operators.constants import keeping_constants
from vsbin.models.steps import Declared

NO_FORMS: Rules = MappingProxyType({})
PLAIN_RULES: Rules = {**arithmetic.RULES, **layout.RULES, **spatial.RULES}


def traced(step: Declared, shapes: Shapes, recording: Recording) -> Mapping[str, Symbol]:
    with torch.no_grad(), keeping_constants({}):
        return step({name: recording.input(name, shape) for name, shape in shapes})  # type: ignore[misc, return-value]


def recorded(step: Declared, shapes: Shapes, forms: Rules = NO_FORMS) -> Mapping[str, Symbol]:
    """`forms` are a back end's own ways to compute some functions, by their names."""
    return traced(step, shapes, Recording({**PLAIN_RULES, **forms}))


def step_of(graph: Graph) -> Declared:
    return _steps(graph.model, graph.precision)[graph.step]


@lru_cache(maxsize=1)
def _steps(model: Model, precision: str) -> Mapping[str, Declared]:
    return model.build().for_inference(precision).steps()


def export_onnx(graph: Graph, forms: Rules = NO_FORMS) -> bytes:
    """Inputs and outputs have their declared names. An input that the step ignores is left out."""
    return serialised(graph.step, recorded(step_of(graph), graph.shapes, forms))
