"""What back ends and checkpoints need of a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from vsbin.models.plans import Job
from vsbin.stream.plan import Plan

Outputs = tuple[Tensor, ...]


class HalfSafe(nn.Module):
    """A part that may run in 16 bits. It takes and gives fp32, and computes in the type of its weights."""


class Network(nn.Module, ABC):
    """Has a method `step_<name>` for each step of its plan, from tensors to tensors."""

    def __init__(self, **options: Any) -> None:
        """`options` are the constructor's arguments, which a checkpoint stores."""
        super().__init__()
        self.options = options

    @abstractmethod
    def plan(self, job: Job) -> Plan: ...

    def step(self, name: str) -> Callable[..., Outputs]:
        return getattr(self, f"step_{name}")

    def for_inference(self, precision: str) -> Self:
        dtype = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}[precision]
        for part in self.modules():
            if isinstance(part, HalfSafe):
                part.to(dtype)
        return self.eval().requires_grad_(False)
