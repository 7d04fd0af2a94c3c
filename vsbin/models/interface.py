"""What back ends and checkpoints need of a network."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cache
from typing import Any, Self

import torch
from torch import nn

from vsbin.errors import Refusal
from vsbin.models.alpha import guide
from vsbin.models.conversion import conversion_steps, converting
from vsbin.models.exposure.steps import exposing, exposure_steps
from vsbin.models.steps import Declared
from vsbin.stream.plan import Job, Plan


class HalfSafe(nn.Module):
    """A part that may run in 16 bits. It computes in the type of its weights, and gives all but features in fp32."""


class Network(nn.Module, ABC):
    def __init__(self, **options: Any) -> None:
        """`options` are the constructor's arguments, which a checkpoint stores."""
        super().__init__()
        self.options = options

    @abstractmethod
    def declare(self) -> list[Declared]:
        """Every step that some job needs. What a step computes never depends on the job."""

    @abstractmethod
    def plan(self, job: Job) -> Plan:
        """Made with `planned`."""

    def with_alpha(self, plan: Plan) -> Plan:
        """Says what the alpha's `sharp` and `new` stand for, and which steps read the guide."""
        raise Refusal("this model cannot move an alpha plane")

    def steps(self) -> dict[str, Declared]:
        conversions = conversion_steps(cache(lambda side: self.plan(Job(shorter_side=side))))
        return {declared.name: declared for declared in (*self.declare(), *conversions, *exposure_steps(), guide)}

    def whole_plan(self, job: Job) -> Plan:
        """With all that the job's coding calls for."""
        if not (coding := job.coding):
            return self.plan(job)
        wiring = {name: declared.wiring for name, declared in self.steps().items()}
        plan = converting(replace(self.plan(job), steps=wiring), coding)
        plan = self.with_alpha(plan) if coding.alpha else plan
        return (exposing(plan, coding) if coding.display else plan).pruned()

    def planned(self, **routes: Any) -> Plan:
        """`routes` are the plan's fields other than its steps."""
        return Plan(steps={name: declared.wiring for name, declared in self.steps().items()}, **routes).pruned()

    def for_inference(self, precision: str) -> Self:
        dtype = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}[precision]
        for part in self.modules():
            if isinstance(part, HalfSafe):
                part.to(dtype)
        return self.eval().requires_grad_(False)
