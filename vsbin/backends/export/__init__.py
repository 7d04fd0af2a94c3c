"""Exports one step of a model to ONNX, for fixed shapes. The graph's own types set its precision.

The step runs on symbols, so nothing is computed and no global changes. torch's own exporters take seconds a step.
"""

from collections.abc import Mapping
from types import MappingProxyType

import torch

from vsbin.backends.export import arithmetic, layout, spatial
from vsbin.backends.export.onnx_file import serialised
from vsbin.backends.export.symbol import Recording, Rules, Symbol
from vsbin.backends.graph import Graph, Shapes
from vsbin.models.sampling import sharing_grids
from vsbin.models.steps import Declared

NO_FORMS: Rules = MappingProxyType({})


def recorded(step: Declared, shapes: Shapes, forms: Rules = NO_FORMS) -> Mapping[str, Symbol]:
    """`forms` are a back end's own ways to compute some functions, by their names."""
    recording = Recording({**arithmetic.RULES, **layout.RULES, **spatial.RULES, **forms})
    with torch.no_grad(), sharing_grids():
        return step({name: recording.input(name, shape) for name, shape in shapes})  # type: ignore[misc, return-value]


def export_onnx(graph: Graph, forms: Rules = NO_FORMS) -> bytes:
    """Inputs and outputs have their declared names. An input that the step ignores is left out."""
    step = graph.model.build().for_inference(graph.precision).steps()[graph.step]
    return serialised(graph.step, recorded(step, graph.shapes, forms))
