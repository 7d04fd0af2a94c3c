"""One training step. On a GPU it is captured once, and replayed as a CUDA graph."""

import torch
from torch import Tensor

from vsbin.models.operators.constants import Constants, keeping_constants
from vsbin.training.optimiser import Optimiser
from vsbin.training.task import Batch, Task

# cuDNN picks its kernels, and the constants are made, in steps that run as they are.
STEPS_BEFORE_CAPTURE = 3


class TrainingStep:
    def __init__(self, task: Task, optimiser: Optimiser) -> None:
        self._task, self._optimiser, self._device = task, optimiser, optimiser.weights.device
        self._constants: Constants = {}
        # A graph reads fixed addresses, so each batch is copied into these.
        self._inputs: Batch = {}
        self._graph: torch.cuda.CUDAGraph | None = None
        self._stream = torch.cuda.Stream(self._device) if self._device.type == "cuda" else None
        self._runs = 0

    def __call__(self, batch: Batch, rate: float, averaging: float) -> None:
        for name, values in (batch | {"rates": torch.tensor([rate, averaging])}).items():
            if name not in self._inputs:
                self._inputs[name] = torch.empty_like(values, device=self._device)
            self._inputs[name].copy_(self._pinned(values), non_blocking=True)
        if self._stream is None:
            self._compute()
        elif self._runs < STEPS_BEFORE_CAPTURE:
            # Capture needs the steps before it to have run on a stream other than the default one.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._compute()
            torch.cuda.current_stream().wait_stream(self._stream)
        else:
            if self._graph is None:
                self._graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._compute()
            self._graph.replay()
        self._runs += 1

    def _pinned(self, values: Tensor) -> Tensor:
        """A copy from any other host memory may wait for the card's queue."""
        return values.pin_memory() if self._stream and values.is_cpu else values

    def _compute(self) -> None:
        with keeping_constants(self._constants):
            loss = self._task.loss(self._inputs)
        gradients = torch.autograd.grad(loss, self._optimiser.parameters, materialize_grads=True)
        self._optimiser.step(self._optimiser.flattened(gradients), *self._inputs["rates"])
