"""Exports one step of a model to ONNX, for fixed shapes. The graph's own types set its precision."""

import io
import threading
import warnings
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from vsbin.backends.cache import Graph
from vsbin.models.network import Network
from vsbin.models.sampling import sharing_grids, size_of

# Opset 20 renamed GridSample's modes, and TensorRT up to 11.1 takes the new names for "nearest".
OPSET = 19
# The exporter keeps its state in globals.
_exporting = threading.Lock()


class _ShapeOnlyConv(torch.autograd.Function):
    """A trace needs only a convolution's shape, and most processors would take minutes to compute one in fp16."""

    @staticmethod
    def forward(context: Any, layer: nn.Conv2d, features: Tensor, *weights: Tensor) -> Tensor:
        pads = cast(tuple[int, int], layer.padding)
        axes = zip(size_of(features), layer.kernel_size, pads, layer.dilation, layer.stride, strict=True)
        size = [(side + 2 * pad - gap * (kernel - 1) - 1) // stride + 1 for side, kernel, pad, gap, stride in axes]
        return features.new_zeros(int(features.shape[0]), layer.out_channels, *size)

    @staticmethod
    def symbolic(onnx: Any, layer: nn.Conv2d, *inputs: Any) -> Any:
        spacing = {"pads_i": layer.padding * 2, "strides_i": layer.stride, "dilations_i": layer.dilation}
        return onnx.op("Conv", *inputs, kernel_shape_i=layer.kernel_size, group_i=layer.groups, **spacing)


def _convolve(layer: nn.Conv2d, features: Tensor) -> Tensor:
    return _ShapeOnlyConv.apply(layer, features, *layer.parameters())


class _OneStep(nn.Module):
    def __init__(self, network: Network, step: str, names: list[str]) -> None:
        super().__init__()
        self.network, self.step, self.names = network, network.steps()[step], names
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.forward = partial(_convolve, layer)  # type: ignore[method-assign]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.step(dict(zip(self.names, inputs, strict=True))).values())


def export_onnx(graph: Graph) -> bytes:
    """Inputs and outputs have their declared names. An input that the step ignores is left out."""
    names = [name for name, _ in graph.shapes]
    step = _OneStep(graph.model.build().for_inference(graph.precision), graph.step, names)
    examples = tuple(torch.zeros(shape) for _, shape in graph.shapes)
    file = io.BytesIO()
    with _exporting, warnings.catch_warnings(action="ignore"), torch.no_grad(), sharing_grids():
        torch.onnx.export(
            step,
            examples,
            file,  # type: ignore[arg-type]
            input_names=names,
            output_names=list(step.step.wiring.outputs),
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    return file.getvalue()
