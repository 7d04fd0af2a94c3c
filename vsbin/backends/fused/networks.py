"""Parts the symbols that are no planes into networks, which run between the kernels."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from vsbin.backends.export import PLAIN_RULES
from vsbin.backends.export.onnx_file import needed, serialised
from vsbin.backends.export.symbol import Recording, Symbol
from vsbin.backends.fused.planes import Buffer, Node, Place, Plane
from vsbin.backends.fused.program import OPERANDS, Op
from vsbin.backends.fused.tensors import PLANES, buffer_for, planes_of


class Port(NamedTuple):
    value: Symbol
    buffer: Buffer
    # As convolutions want them. Else the buffer holds planes.
    has_channels_last: bool


@dataclass
class Network:
    body: list[Symbol] = field(default_factory=list)
    inputs: dict[str, Port] = field(default_factory=dict)
    outputs: dict[str, Port] = field(default_factory=dict)
    # They write its inputs.
    feeders: list[Node] = field(default_factory=list)

    def as_onnx(self) -> bytes:
        recording = Recording(PLAIN_RULES)
        copies = {port.value.name: _entering(recording, name, port) for name, port in self.inputs.items()}
        for node in self.body:
            operands = [copies[given.name] if isinstance(given, Symbol) else given for given in node.inputs]
            copies[node.name] = recording.node(node.op, operands, node.shape, node.dtype, **node.attributes)
        outputs = {name: _leaving(copies[port.value.name], port) for name, port in self.outputs.items()}
        return serialised("network", outputs)


def _stacked(value: Symbol) -> tuple[int, ...]:
    height, width = (1, 1, *value.shape)[-2:]
    return value.shape if value.ndim == 4 else (1, math.prod(value.shape[:-2]), height, width)


def _entering(recording: Recording, name: str, port: Port) -> Symbol:
    if not port.has_channels_last:
        return recording.input(name, port.value.shape)
    batch, channels, height, width = _stacked(port.value)
    pixels = recording.input(name, (batch, height, width, channels), port.value.dtype)
    return pixels.permute(0, 3, 1, 2).reshape(port.value.shape)


def _leaving(value: Symbol, port: Port) -> Symbol:
    return value.reshape(_stacked(value)).permute(0, 2, 3, 1) if port.has_channels_last else value


def parted(results: Iterable[tuple[Symbol, Buffer]]) -> list[Network]:
    """The networks that make these, in order. A result that needs nothing new of the kernels joins the one before."""
    networks: list[Network] = []
    makers: dict[str, Network] = {}
    ports: dict[str, Port] = {}
    for result, buffer in results:
        new = {node.name: node for node in needed([result]) if node.name not in makers and node.name not in ports}
        fed = [node for node in new.values() if node.op == PLANES]
        if not networks or any("buffer" not in node.attributes for node in fed):
            networks.append(Network())
        network = networks[-1]
        for node in fed:
            ports[node.name] = _fed(node, network)
        for node in new.values():
            if node.op not in (PLANES, "Constant"):
                # OpenVINO copies twice what a network both hands on and reads itself, so one more layer stays behind.
                stays = node.op == "Conv" and node.source.name not in new
                makers[node.name] = makers.get(node.source.name, network) if stays else network
                _admit(node, makers[node.name], makers, ports)
        _reach(result, network, makers, ports)
        network.outputs[f"result_{len(network.outputs)}"] = Port(result, buffer, has_channels_last=False)
    return networks


def _fed(planes: Symbol, network: Network) -> Port:
    if buffer := planes.attributes.get("buffer"):
        return Port(planes, buffer, has_channels_last=False)
    buffer = buffer_for(planes)
    for number, picture in enumerate(pictures := planes_of(planes).reshape(_stacked(planes)[:2])):
        network.feeders += _interleaved(list(picture), planes.dtype, buffer, number * buffer.nbytes // len(pictures))
    return Port(planes, buffer, has_channels_last=True)


def _admit(node: Symbol, network: Network, makers: Mapping[str, Network], ports: dict[str, Port]) -> None:
    for given in node.inputs:
        if isinstance(given, Symbol):
            _reach(given, network, makers, ports)
    network.body.append(node)


def _reach(value: Symbol, network: Network, makers: Mapping[str, Network], ports: dict[str, Port]) -> None:
    """Lets the network read a value, wherever it was made."""
    if value.op == "Constant":
        network.body.append(value)
    elif makers.get(value.name) is not network:
        if value.name not in ports:
            port = ports[value.name] = Port(value, buffer_for(value), has_channels_last=True)
            makers[value.name].outputs[f"carried_{value.name}"] = port
        network.inputs[f"given_{value.name}"] = ports[value.name]


def _interleaved(planes: list[Plane], dtype: torch.dtype, buffer: Buffer, offset: int) -> list[Node]:
    """Each writes some channels of every pixel. The last overlaps the one before, since a whole group is faster."""
    per_register = {torch.float32: 1, torch.bfloat16: 2}[dtype]
    group, writers = min(OPERANDS * per_register, len(planes)), []
    for start in (*range(0, len(planes) - group, group), len(planes) - group):
        part = (planes[start : start + group] * OPERANDS * per_register)[: OPERANDS * per_register]
        if per_register == 2:
            part = [low.paired(Op.PACK, high) for low, high in zip(part[::2], part[1::2], strict=True)]
        counts = len(planes) * dtype.itemsize, group * dtype.itemsize
        place = Place(buffer, offset + start * dtype.itemsize)
        operands = tuple(plane.computed() for plane in part)
        writers.append(part[0].nodes.make(Op.INTERLEAVE, part[0].size, operands, counts=counts, place=place).node)
    return writers
