"""The inter-pyramid recurrent unit."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class State(NamedTuple):
    hidden: Tensor
    cell: Tensor


class ConvLSTM(nn.Module):
    def __init__(self, inputs: int, width: int, kernel: int = 3) -> None:
        super().__init__()
        self.width = width
        self.gates = nn.Conv2d(inputs + width, 4 * width, kernel, padding=kernel // 2)

    def blank(self, like: Tensor) -> State:
        zeros = like.new_zeros(like.shape[0], self.width, *like.shape[2:])
        return State(zeros, zeros)

    def forward(self, features: Tensor, state: State) -> State:
        """Equation 10."""
        admit, candidate, forget, emit = self.gates(torch.cat([features, state.hidden], 1)).chunk(4, 1)
        cell = state.cell * torch.sigmoid(forget + 1) + torch.sigmoid(admit) * torch.tanh(candidate)
        return State(torch.tanh(cell) * torch.sigmoid(emit), cell)
