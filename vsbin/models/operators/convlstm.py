"""The ConvLSTM cell: the paper's inter-pyramid recurrent unit."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vsbin.models.operators.sampling import size_of


class State(NamedTuple):
    hidden: Tensor
    cell: Tensor


class ConvLSTM(nn.Module):
    def __init__(self, inputs: int, width: int, kernel: int = 3) -> None:
        super().__init__()
        self.width = width
        self.gates = nn.Conv2d(inputs + width, 4 * width, kernel, padding=kernel // 2)

    def forward(self, features: Tensor, state: State | None) -> State:
        """Equation 10. No state is the same as one of zeros."""
        if state is None:
            zeros = features.new_zeros(int(features.shape[0]), self.width, *size_of(features))
            state = State(zeros, zeros)
        admit, candidate, forget, emit = self.gates(torch.cat([features, state.hidden], 1)).chunk(4, 1)
        cell = state.cell * torch.sigmoid(forget + 1) + torch.sigmoid(admit) * torch.tanh(candidate)
        return State(torch.tanh(cell) * torch.sigmoid(emit), cell)
