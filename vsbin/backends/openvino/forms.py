"""Puts our Winograd kernel in place of OpenVINO's convolutions, where it suits them.

It takes the sums and the ReLU around a convolution with it. Between OpenVINO's layers and ours, those would make
OpenVINO copy the features to another layout and back. A value here is an output of one of OpenVINO's nodes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vsbin.backends.fused.program import GROUP, INSTRUCTION, Op
from vsbin.backends.openvino.runtime import openvino
from vsbin.backends.openvino.winograd import Winograd, packed

ops = openvino.opset13
CHANNELS_FIRST, CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
# The kernel keeps about 2 KB for each on its stack.
MOST_INPUTS = 192


def use_winograd(model: Any) -> None:
    # A bias is then a plain constant.
    folding = openvino.passes.Manager()
    folding.register_pass(openvino.passes.ConstantFolding())
    folding.run_passes(model)
    for value in _values(model):
        if _is(value, "Convolution") and _suits(value.node):
            _replace(value)
    # OpenVINO drops a transposition only where a convolution alone reads it, so other readers go round it.
    for value in _values(model):
        if _is(value, "Relu") and _is_turned(source := _input(value), CHANNELS_FIRST):
            value.replace(_turned(ops.relu(_input(source)), CHANNELS_FIRST))
        elif _is_turned(value, CHANNELS_LAST) and _is_turned(source := _input(value), CHANNELS_FIRST):
            value.replace(_input(source))


def _suits(node: Any) -> bool:
    (outputs, inputs, *taps), settings = node.get_input_shape(1), node.get_attributes()
    is_plain = all(list(settings[name]) == [1, 1] for name in ("strides", "dilations", "pads_begin", "pads_end"))
    is_fp32 = node.get_output_element_type(0) == openvino.Type.f32 and _is(node.input_value(1), "Constant")
    return is_plain and is_fp32 and taps == [3, 3] and outputs >= GROUP and GROUP <= inputs <= MOST_INPUTS


def _replace(convolution: Any) -> None:
    source, kernel = convolution.node.input_values()
    source, floor = (_input(source), 0) if _is(source, "Relu") else (source, -np.inf)
    pixels, others, doublings = _as_sum(source)
    result, bias, addend = _with_sums_after(convolution)
    buffers = [_turned(pixels, CHANNELS_LAST), ops.constant(packed(kernel.node.data, bias)).output(0)]

    def number(value: Any) -> int:
        if value is None or value == source:
            return int(value is not None)
        buffers.append(_turned(value, CHANNELS_LAST))
        return len(buffers)

    instruction, (_, inputs, height, width) = np.zeros(1, INSTRUCTION), source.shape
    instruction[["op", "height", "width"]] = Op.CONVOLVE, height, width
    instruction["operands"], instruction["counts"] = (1, number(others), number(addend), 2), (inputs, len(bias))
    instruction["numbers"][0, :2] = floor, doublings
    result.replace(_turned(Winograd([ops.constant(instruction.view(np.uint8)).output(0), *buffers]), CHANNELS_FIRST))


def _as_sum(value: Any) -> tuple[Any, Any, int]:
    """Its first term, any second, and 1 if that is to be doubled in size."""
    if not _is(value, "Add") or any(term.shape != value.shape for term in value.node.input_values()):
        return value, None, 0
    first, second = value.node.input_values()
    is_nearest = _is(second, "Interpolate") and second.node.get_attributes()["mode"] == "nearest"
    if is_nearest and [2 * side for side in list(_input(second).shape)[2:]] == list(value.shape)[2:]:
        return first, _input(second), 1
    return first, second, 0


def _with_sums_after(result: Any) -> tuple[Any, NDArray[Any], Any]:
    """The result once a bias and one other value are added, with those two."""
    bias, addend = np.zeros(result.shape[1]), None
    while addend is None and len(readers := result.get_target_inputs()) == 1:
        (reader,) = readers
        if not _is(total := reader.get_node().output(0), "Add"):
            break
        other = _input(total, 1 - reader.get_index())
        if _is(other, "Constant") and list(other.shape) == [1, len(bias), 1, 1]:
            bias += other.node.data.ravel()
        elif other.shape == result.shape:
            addend = other
        else:
            break
        result = total
    return result, bias, addend


def _values(model: Any) -> list[Any]:
    return [node.output(0) for node in model.get_ordered_ops()]


def _input(value: Any, index: int = 0) -> Any:
    return value.node.input_value(index)


def _is(value: Any, kind: str) -> bool:
    return value.node.get_type_name() == kind


def _turned(value: Any, order: list[int]) -> Any:
    return ops.transpose(value, order).output(0)


def _is_turned(value: Any, order: list[int]) -> bool:
    return _is(value, "Transpose") and _input(value, 1).node.data.tolist() == order
