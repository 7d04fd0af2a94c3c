"""Compiles a step to fused kernels, with ONNX networks between them for the convolutions."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import nn

from vsbin.backends.export import PLAIN_RULES, traced
from vsbin.backends.export.symbol import Rules, Symbol, symbols_among
from vsbin.backends.fused import primitives, rules
from vsbin.backends.fused.assembly import Listings, assembled
from vsbin.backends.fused.fusion import Fusion
from vsbin.backends.fused.networks import Network, parted
from vsbin.backends.fused.planes import FLOAT_BYTES, Buffer, Node, Place
from vsbin.backends.fused.program import Op
from vsbin.backends.fused.recipe import Recipe, Stage
from vsbin.backends.fused.tensors import PLANES, FusedRecording, buffer_for, planes_of, recording_of
from vsbin.backends.fused.workspace import laid_out
from vsbin.backends.graph import Shapes
from vsbin.models.operators import sampling
from vsbin.models.steps import Declared


def _fused_or_plain(name: str, fused: Callable[..., Symbol | None], *arguments: Any, **keywords: Any) -> Any:
    are_planes = all(symbol.op == PLANES for symbol in symbols_among(arguments))
    if are_planes and (result := fused(*arguments, **keywords)) is not None:
        return result
    return (PLAIN_RULES.get(name) or getattr(sampling, name).__wrapped__)(*arguments, **keywords)


def _project(features: Symbol, head: nn.Conv2d) -> Symbol:
    """Where a network ends. As a matrix product, the head also parts the channels, which a reorder does slowly."""
    pixels = features.permute(0, 2, 3, 1).reshape(-1, head.in_channels)
    planes = head.weight.flatten(1) @ pixels.T
    batches = planes.reshape(head.out_channels, -1, *features.shape[2:]).transpose(0, 1)
    answer = recording_of(features).tensor(planes_of(batches))
    return answer if head.bias is None else answer + head.bias.float().view(-1, 1, 1)


# OpenVINO's tanh takes several times as long as its sigmoid.
UNFUSED_RULES: Rules = {**PLAIN_RULES, "tanh": lambda values: 2 * torch.sigmoid(2 * values) - 1}
RULES: Rules = {
    **UNFUSED_RULES,
    **{name: partial(_fused_or_plain, name, rule) for name, rule in (rules.RULES | primitives.RULES).items()},
    "project": _project,
    "planar": lambda image: recording_of(image).tensor(planes_of(image)),
}


def compiled(step: Declared, shapes: Shapes) -> Recipe:
    given = traced(step, shapes, recording := FusedRecording(RULES))
    if not any(node.source and node.op is not Op.BROADCAST for node in recording.nodes):
        # With no sampling or filter to fuse, the step is best left whole to the runtime.
        given = traced(step, shapes, recording := FusedRecording(UNFUSED_RULES))
    outputs = {name: value.float() for name, value in given.items()}
    results = {name: (value, buffer_for(value, name)) for name, value in outputs.items()}
    networks = parted([*recording.handed, *(each for each in results.values() if each[0].op != PLANES)])
    stores = [node for value, buffer in results.values() if value.op == PLANES for node in _stores(value, buffer)]

    fusion = Fusion()
    fused = [fusion.waves(wanted) for wanted in (*(network.feeders for network in networks), stores)]
    listings = Listings(fusion)
    stages = [
        ([[(kernel.size, listings.of(kernel)) for kernel in wave] for wave in waves], network)
        for waves, network in zip(fused, [*networks, Network()], strict=True)
    ]

    def moments() -> Iterator[list[Buffer]]:
        for waves, network in stages:
            yield from ([line.place.buffer for _, lines in wave for line in lines if line.place] for wave in waves)
            yield [port.buffer for port in (network.inputs | network.outputs).values()]

    offsets = laid_out([buffer for buffer in buffers if not buffer.name] for buffers in moments())
    inputs = [name for name, _ in shapes]
    numbers = {name: number for number, name in enumerate([*inputs, *outputs], 1)}

    def locate(place: Place) -> tuple[int, int]:
        return numbers.get(place.buffer.name, 0), offsets.get(place.buffer, 0) + place.offset

    return Recipe(
        workspace_bytes=max((offset + buffer.nbytes for buffer, offset in offsets.items()), default=0),
        inputs=inputs,
        outputs={name: value.shape for name, value in outputs.items()},
        stages=[
            Stage(*assembled(waves, locate), network.as_onnx() if network.outputs else b"", _ports(network, locate))
            for waves, network in stages
        ],
    )


def _stores(value: Symbol, buffer: Buffer) -> list[Node]:
    plane_bytes = math.prod(value.shape[-2:]) * FLOAT_BYTES
    return [plane.stored(Place(buffer, index * plane_bytes)) for index, plane in enumerate(planes_of(value).flat)]


def _ports(network: Network, locate: Callable[[Place], tuple[int, int]]) -> dict[str, tuple[int, int]]:
    return {name: locate(Place(port.buffer)) for name, port in (network.inputs | network.outputs).items()}
