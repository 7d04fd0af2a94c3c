"""Writes recorded nodes as an ONNX model."""

from collections.abc import Iterable, Mapping

from onnx import TensorProto, ValueInfoProto, helper

from vsbin.backends.export.arithmetic import ONNX_TYPES
from vsbin.backends.export.symbol import Operand, Symbol

# Opset 20 renamed GridSample's modes, and TensorRT up to 11.1 takes the new names for "nearest".
OPSET = 19


def needed(outputs: Iterable[Symbol]) -> list[Symbol]:
    """All that the outputs depend on, each after its inputs."""
    order: dict[str, Symbol] = {}
    waiting = list(outputs)
    while waiting:
        unmet = [node for node in waiting[-1].inputs if isinstance(node, Symbol) and node.name not in order]
        if unmet:
            waiting += reversed(unmet)
        else:
            order[waiting[-1].name] = waiting[-1]
            waiting.pop()
    return list(order.values())


def serialised(title: str, outputs: Mapping[str, Symbol]) -> bytes:
    graph = helper.make_graph([], title, [], [_port(name, output) for name, output in outputs.items()])
    integers: dict[tuple[int, ...], str] = {}

    def name_of(operand: Operand) -> str:
        if isinstance(operand, tuple):
            return integers.setdefault(operand, f"integers_{len(integers)}")
        return "" if operand is None else operand.name

    for node in needed(outputs.values()):
        if node.op == "Input":
            graph.input.append(_port(node.name, node))
        elif node.op == "Constant":
            kind, raw = ONNX_TYPES[node.dtype], node.attributes["raw"]
            graph.initializer.add(name=node.name, data_type=kind, dims=node.shape, raw_data=raw)
        else:
            inputs = list(map(name_of, node.inputs))
            graph.node.append(helper.make_node(node.op, inputs, [node.name], node.name, **node.attributes))
    graph.node.extend(helper.make_node("Identity", [output.name], [name]) for name, output in outputs.items())
    for values, name in integers.items():
        graph.initializer.append(helper.make_tensor(name, TensorProto.INT64, [len(values)], values))
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)]).SerializeToString()


def _port(name: str, node: Symbol) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, ONNX_TYPES[node.dtype], node.shape)
