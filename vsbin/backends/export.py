"""Exports one step of a model to ONNX, for fixed shapes. The graph's own types set its precision."""

import io
import threading
import warnings

import torch
from torch import Tensor, nn

from vsbin.backends.cache import Graph
from vsbin.models.network import Network, Outputs
from vsbin.models.sampling import sharing_grids

OPSET = 20
# The exporter keeps its state in globals.
_exporting = threading.Lock()


class _OneStep(nn.Module):
    def __init__(self, network: Network, step: str) -> None:
        super().__init__()
        self.network, self.step = network, step

    def forward(self, *inputs: Tensor) -> Outputs:
        return self.network.step(self.step)(*inputs)


def export_onnx(graph: Graph) -> bytes:
    """Inputs are named in0, in1 and so on, and one that the step ignores is left out. Outputs keep their order."""
    step = _OneStep(graph.model.build().for_inference(graph.precision), graph.step)
    examples = tuple(torch.zeros(shape) for shape in graph.shapes)
    file = io.BytesIO()
    with _exporting, warnings.catch_warnings(action="ignore"), torch.no_grad(), sharing_grids():
        names = [f"in{index}" for index in range(len(examples))]
        torch.onnx.export(
            step,
            examples,
            file,  # type: ignore[arg-type]
            input_names=names,
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    return file.getvalue()
