"""A step is declared once, beside its code. The plan, the ONNX export and training all come from that."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from vsbin.stream.plan import Step, Tap

Outputs = Mapping[str, Tensor]


@dataclass(frozen=True)
class Given:
    """A step's inputs. It is given only those that it declares."""

    by_name: Mapping[str, Tensor]

    def __call__(self, step: str, output: str, offset: int = 0) -> Tensor:
        return self.by_name[Tap(step, output, offset).name]

    def batch(self, step: str, output: str, *offsets: int) -> Tensor:
        """At each of the offsets, one after the other."""
        each = [self(step, output, offset) for offset in offsets]
        return torch.cat(each) if len(each) > 1 else each[0]


@dataclass(frozen=True)
class Declared:
    name: str
    wiring: Step
    compute: Callable[[Given], Outputs]

    def __call__(self, inputs: Mapping[str, Tensor]) -> Outputs:
        """From tensors by their tap's name, to tensors by their output's name."""
        outputs = self.compute(Given(inputs))
        return {name: outputs[name] for name in self.wiring.outputs}


def step(
    reads: Iterable[Tap], gives: Iterable[str], name: str = ""
) -> Callable[[Callable[[Given], Outputs]], Declared]:
    """Makes a function a step, which takes the function's name unless it is given one."""
    wiring = Step(tuple(dict.fromkeys(reads)), tuple(gives))
    return lambda compute: Declared(name or compute.__name__, wiring, compute)
