"""A compiled step, as data. It is run without torch."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from vsbin.backends.fused.program import INSTRUCTION, TASK


class Stage(NamedTuple):
    """Kernels, and then a network unless it is empty."""

    tasks: NDArray[Any]
    instructions: NDArray[Any]
    network: bytes
    # For each of the network's inputs and outputs, a buffer's number and the offset in it.
    ports: dict[str, tuple[int, int]]


@dataclass(frozen=True)
class Recipe:
    """Buffer 0 is the workspace. The inputs follow, and then the outputs."""

    workspace_bytes: int
    inputs: list[str]
    outputs: dict[str, tuple[int, ...]]
    stages: list[Stage]

    def to_bytes(self) -> bytes:
        outline = json.dumps([self.workspace_bytes, self.inputs, self.outputs, [stage.ports for stage in self.stages]])
        parts = {"outline": outline.encode()}
        for number, (tasks, instructions, network, _) in enumerate(self.stages):
            parts |= {f"tasks {number}": tasks.tobytes(), f"instructions {number}": instructions.tobytes()}
            parts[f"network {number}"] = network
        return save({name: np.frombuffer(part, np.uint8) for name, part in parts.items()})

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        parts = load(stored)
        workspace_bytes, inputs, outputs, all_ports = json.loads(parts["outline"].tobytes())
        stages = [
            Stage(
                parts[f"tasks {number}"].view(TASK),
                parts[f"instructions {number}"].view(INSTRUCTION),
                parts[f"network {number}"].tobytes(),
                ports,
            )
            for number, ports in enumerate(all_ports)
        ]
        return cls(workspace_bytes, inputs, outputs, stages)
