"""Lucas-Kanade: refines a flow that is already within a pixel or two. It has no weights.

Batches hold all the forward flows, then all the backward ones.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from vsbin.models.operators.constants import per_channel
from vsbin.models.operators.sampling import gaussian, gradient, halve, mix, warp

# A pixel whose residual is this large counts half.
OUTLIER_RESIDUAL = 0.06
SMOOTHNESS = 4e-5
# In pixels.
LONGEST_STEP = 1.2


def refined(source: Tensor, target: Tensor, flow: Tensor) -> Tensor:
    """One iteration."""
    warped = warp(target, flow)
    (dx, dy), residual = gradient((warped + source) / 2).chunk(2, 1), warped - source
    trust = 1 / (1 + residual * residual / OUTLIER_RESIDUAL**2)
    # Each pixel's residual is carried back to zero flow, so that the window solves for one shared flow.
    x, y = flow.chunk(2, 1)
    shared = dx * x + dy * y - residual
    across, down = dx * trust, dy * trust
    sums = gaussian(torch.cat([across * dx, across * dy, down * dy, across * shared, down * shared, flow], 1), 1.4)
    tensor, right, smooth = sums.split([3, 2, 2], 1)
    solved = solve(tensor, right + SMOOTHNESS * smooth, damping=SMOOTHNESS)
    return smooth + (solved - smooth).clamp(-LONGEST_STEP, LONGEST_STEP)


def residual_flow(first: Tensor, second: Tensor, sigma: float = 1.0, damping: float = 1e-4) -> Tensor:
    """The flow that is left between two nearly aligned pictures, at half their size."""
    first, second = first.detach(), second.detach()
    sums = gaussian(halve(moments(gradient(first.lerp(second, 0.5)), second - first)), sigma)
    return (-0.5 * solve(*sums.split([3, 2], 1), damping=damping)).clamp(-1, 1)


def moments(slopes: Tensor, change: Tensor) -> Tensor:
    """The structure tensor's xx, xy and yy, and then each slope times the change."""
    dx, dy = slopes.chunk(2, 1)
    return torch.cat([dx * slopes, dy * dy, slopes * change], 1)


def solve(tensor: Tensor, right: Tensor, *, damping: float) -> Tensor:
    """Solves each pixel's symmetric 2×2 system."""
    (xx, xy, yy), (x, y) = tensor.chunk(3, 1), right.chunk(2, 1)
    # Written so that rounding cannot take the determinant to zero along a straight edge.
    determinant = torch.relu(xx * yy - xy * xy) + damping * (xx + yy + damping)
    return torch.cat([(yy + damping) * x - xy * y, (xx + damping) * y - xy * x], 1) / determinant


def best_of(source: Tensor, target: Tensor, bundle: Tensor, handicaps: Sequence[float] = (1,)) -> Tensor:
    """Each pixel takes whichever flow of the bundle matches best, once the errors are multiplied by the handicaps."""
    errors = gaussian((warp(target, bundle) - source).abs(), 1.4)
    weights = favouring_least(errors * per_channel(errors, *handicaps))
    return mix(bundle, weights) / weights.sum(1, keepdim=True)


def favouring_least(errors: Tensor) -> Tensor:
    """A weight for each channel, of no set sum. A match that is a tenth worse counts half as much."""
    return (0.01 / (errors + 1e-4)).square().square().square()


def with_reverse(flow: Tensor) -> Tensor:
    """A bundle of the flow and two readings of the flow the other way, which may have found what this one missed."""
    reverse = -swapped(flow)
    return torch.cat([flow, warp(reverse, flow), warp(reverse, reverse)], 1)


def swapped(both_ways: Tensor) -> Tensor:
    """The second half of the batch first."""
    return torch.cat(both_ways.chunk(2)[::-1])
