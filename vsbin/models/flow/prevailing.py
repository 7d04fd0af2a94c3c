"""The motion that prevails over a wide area. It has no weights."""

import torch
from torch import Tensor

from vsbin.models.flow.chain import side_by_side, twice
from vsbin.models.operators.sampling import cross, gaussian, halve, mix, resize, shifted, size_of, warp

# A flow this far from the prevailing one counts a quarter. In pixels of the working size.
TOLERANCE = 0.6
# How far off the flows are that each round of voting offers, in cells of an eighth of the working size.
VOTING_REACHES = (20, 10, 5)
# A pixel that differs by this much casts half a vote against a flow.
HALF_MATCHED = 0.01


def mean_shifted(flows: Tensor, weight: Tensor | float, *, scale: int, sigma: float, iterations: int) -> Tensor:
    """A broad weighted mean, in which what differs from the broad mean counts for less and less.

    One unit of the flows is `scale` pixels of the working size. `sigma` is in cells of 4×4.
    """
    trust = torch.zeros_like(flows[:, :1]) + weight
    for remaining in reversed(range(iterations + 1)):
        sums = gaussian(halve(halve(torch.cat([flows * trust, trust], 1))), sigma)
        mean = resize(sums[:, :-1] / sums[:, -1:], size_of(flows))
        if remaining:
            trust = weight / ((flows - mean).square().sum(1, keepdim=True) + (TOLERANCE / scale) ** 2).square()
    return mean


def background_flows(previous: Tensor, luma: Tensor, following: Tensor, flows: Tensor) -> Tensor:
    """From a frame's flows, backward and then forward, to its background's. Both have an eighth of the working size.

    Optical flow follows what has the most contrast, such as lettering. The background is what has the most area,
    so each spot takes whichever flow from round about matches the most pixels.
    """
    size = size_of(halve(halve(luma)))
    own, others, flows = twice(resize(luma, size)), torch.cat([previous, following]), torch.cat(flows.chunk(2, 1))
    for reach in VOTING_REACHES:
        bundle = shifted(flows, [(0, 0), *cross(reach)])
        # What is hidden in one neighbour is seen in the other.
        errors = torch.minimum(*(warp(others, resize(bundle * 2, size)) - own).abs().chunk(2))
        against = gaussian(halve(errors / (errors + HALF_MATCHED)), 4)
        flows = mix(bundle, twice(torch.softmax(against * -200, 1)))
    return mean_shifted(side_by_side(flows), 1, scale=8, sigma=0.8, iterations=1)
