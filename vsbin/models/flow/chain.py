"""The flows that lead from a frame to those a few frames away, one hop at a time. Callers add them up."""

import torch
from torch import Tensor

from vsbin.models.steps import Given
from vsbin.stream.plan import Tap, taps


def chain_reads(radius: int) -> tuple[Tap, ...]:
    return taps("flow", "flows valid", *range(-radius, radius))


def hop(given: Given, distance: int) -> tuple[Tensor, Tensor]:
    """The flow from the frames one nearer to those at `distance`, and whether the shot has those.

    Both are batches: all the earlier frames, then all the later ones.
    """
    flows = given("flow", "flows", -distance)[:, 2:], given("flow", "flows", distance - 1)[:, :2]
    return torch.cat(flows), given.batch("flow", "valid", -distance, distance - 1)


def twice(batch: Tensor) -> Tensor:
    """Something of the frame itself, to go with such a batch."""
    return torch.cat([batch, batch])


def side_by_side(pairs: Tensor) -> Tensor:
    """From such a batch to channels."""
    return torch.cat(pairs.chunk(2), 1)
