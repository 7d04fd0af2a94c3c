"""Factors from 0 to 1 that keep a network from changing what does not move, and the residual that they gate."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.models.operators.sampling import SHORTEST_LENGTH, length

# Of a residual, for each unit that a network answers.
RESIDUAL_SCALE = 0.1


def residual_gate(change: Tensor, halfway: float) -> Tensor:
    """0 where there is no change, and 1/2 where it is `halfway`."""
    return change / (change + halfway)


def motion_gate(flow: Tensor, full_at: float = 1) -> Tensor:
    """0 at rest, and 1 from a flow of `full_at` pixels on."""
    moved = length(flow.detach()) - SHORTEST_LENGTH
    return (moved if full_at == 1 else moved / full_at).clamp(max=1)


def neighbour_gate(flow: Tensor) -> Tensor:
    """0 where a neighbouring frame is the same picture, and so has nothing to add. The flow is at half size."""
    return ramp(length(flow), 0.05, 0.3)


def within(change: Tensor, tolerance: Tensor | float) -> Tensor:
    """1 where there is no change, 1/2 at the tolerance, and soon 0."""
    return 1 / (1 + (change / tolerance).square().square())


def luma_residual(answer: Tensor) -> Tensor:
    """Four channels of a U-Net's answer, as one plane at the size of its cues.

    The weights of candidates are at half that size, so sharp edges need this small residual too. Callers gate it.
    """
    return F.pixel_shuffle(answer, 2) * RESIDUAL_SCALE


def ramp(value: Tensor, start: float, end: float) -> Tensor:
    """0 at `start`, rising evenly to 1 at `end`."""
    return ((value - start) / (end - start)).clamp(0, 1)


def is_valid_pair(first: Tensor, second: Tensor, chromas: Tensor | None = None) -> Tensor:
    """0 where both are one picture, as at the end of a shot; else 1."""
    pairs = [(first, second)] if chromas is None else [(first, second), chromas.chunk(2)]
    changes = torch.cat([(early - late).abs().amax((1, 2, 3), keepdim=True) for early, late in pairs], 1)
    return (changes.amax(1, keepdim=True) * 1e5).clamp(max=1)
