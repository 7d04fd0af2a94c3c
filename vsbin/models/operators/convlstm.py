"""The ConvLSTM cell: the paper's inter-pyramid recurrent unit."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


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
            return self._first(features)
        admit, candidate, forget, emit = self.gates(torch.cat([features, state.hidden], 1)).chunk(4, 1)
        return _emitted(state.cell * torch.sigmoid(forget + 1) + torch.sigmoid(admit) * torch.tanh(candidate), emit)

    def _first(self, features: Tensor) -> State:
        """With nothing to recall or to forget, most of the products can be left out."""
        weight, bias = (
            torch.cat([each[: 2 * self.width], each[3 * self.width :]])
            for each in (self.gates.weight[:, : -self.width], self.gates.get_parameter("bias"))
        )
        admit, candidate, emit = F.conv2d(features, weight, bias, padding=self.gates.padding).chunk(3, 1)
        return _emitted(torch.sigmoid(admit) * torch.tanh(candidate), emit)


def _emitted(cell: Tensor, emit: Tensor) -> State:
    return State(torch.tanh(cell) * torch.sigmoid(emit), cell)
