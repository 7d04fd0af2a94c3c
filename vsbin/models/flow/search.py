"""Finds large motion by trying every shift of up to 3 pixels on a small picture. It has no weights."""

import torch
from torch import Tensor

from vsbin.models.flow.lucas_kanade import favouring_least, moments, solve
from vsbin.models.operators.constants import constant, per_channel
from vsbin.models.operators.sampling import combined, gaussian, gradient, halve, shifted, square

SEARCHED = tuple(square(3))


@constant
def shift_table(shifts: tuple[tuple[int, int], ...]) -> Tensor:
    """A row of their x, and one of their y."""
    return torch.tensor(shifts).T


def searched(source: Tensor, target: Tensor) -> Tensor:
    """Where the picture is plain or repeats, what suits the whole of it wins, and then the shortest motion."""
    errors = (shifted(target, SEARCHED) - source).abs()
    errors = gaussian(errors, 1.8) + 0.5 * errors.mean((2, 3), keepdim=True) + 1e-3
    weights = favouring_least(errors * per_channel(errors, *(1 + 0.3 * abs(complex(*shift)) for shift in SEARCHED)))
    return combined(weights, shift_table(source, SEARCHED)) / weights.sum(1, keepdim=True)


def restart_masks(details: list[tuple[Tensor, ...]]) -> tuple[Tensor, Tensor]:
    """For the two finest levels, 1 where the flow should start again from rest, to find the shortest motion.

    That is where a pattern is too fine for the coarser levels, which then lock on to any period, and where a slight
    shift explains the whole change, as it does for blinds and not for gravel in a fast pan. And where a texture does
    not change at all. `details` are both frames' high frequencies on the three finest levels.
    """
    fine, middling, coarse = ((first.abs() + second.abs()) / 2 for first, second in details)
    first, second = details[0]
    change = second - first
    terms = torch.cat([moments(gradient(first + second), change), change * change, fine], 1)
    sums = gaussian(torch.cat([halve(torch.cat([halve(terms), middling], 1)), coarse], 1), 1.5)
    tensor, right, energy, fine, middling, coarse = sums.split([3, 2, 1, 1, 1, 1], 1)
    explained = (solve(tensor, right, damping=2e-5) * right).sum(1, keepdim=True) / (energy + 1e-5)
    is_shift = ((explained - 0.6) * 5).clamp(0, 1)

    # A straight edge does not count, since it may slide along itself.
    xx, xy, yy = tensor.chunk(3, 1)
    texture = (xx * yy - xy * xy) / (xx + yy + 1e-6)
    is_still = (2 - 40 * (energy + 1e-6) / (texture.relu() + 1e-9)).clamp(0, 1)

    def unseen(finer: Tensor, coarser: Tensor) -> Tensor:
        return torch.maximum(is_still, is_shift * ((0.5 - (coarser + 0.004) / (finer + 1e-4)) * 8).clamp(0, 1))

    return unseen(fine, middling), unseen(torch.maximum(fine, middling), coarse)
