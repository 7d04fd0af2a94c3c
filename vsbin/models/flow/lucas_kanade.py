"""Lucas-Kanade: refines a flow that is already within a pixel or two. It has no weights.

Pictures have one channel, or luma and chroma. Batches hold all the forward flows, then all the backward ones.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from vsbin.models.operators.constants import per_channel
from vsbin.models.operators.sampling import gaussian, gradient, halve, mix, resize, size_of, warp

# A pixel whose residual is this large counts half.
OUTLIER_RESIDUAL = 0.06
SMOOTHNESS = 4e-5
# In pixels.
LONGEST_STEP = 1.2


def refined(source: Tensor, target: Tensor, flow: Tensor, halvings: int = 0) -> Tensor:
    """One iteration. Each halving doubles the window, and so gives a smoother flow."""
    warped = warp(target, flow)
    slopes, residual = gradient((warped + source) / 2), warped - source
    trust = 1 / (1 + residual * residual / OUTLIER_RESIDUAL**2)
    # Each pixel's residual is carried back to zero flow, so that the window solves for one shared flow.
    (dx, dy), (x, y) = slopes.chunk(2, 1), flow.chunk(2, 1)
    terms = torch.cat([moments(slopes, dx * x + dy * y - residual, trust), flow], 1)
    for _ in range(halvings):
        terms = halve(terms)
    tensor, right, smooth = gaussian(terms, 1.4).split([3, 2, 2], 1)
    solved = solve(tensor, right + SMOOTHNESS * smooth, damping=SMOOTHNESS)
    return resize(smooth + (solved - smooth).clamp(-LONGEST_STEP, LONGEST_STEP), size_of(flow))


def residual_flow(first: Tensor, second: Tensor, sigma: float = 1.0, damping: float = 1e-4) -> Tensor:
    """The flow that is left between two nearly aligned pictures, at half their size."""
    first, second = first.detach(), second.detach()
    sums = gaussian(halve(moments(gradient(first.lerp(second, 0.5)), second - first)), sigma)
    return (-0.5 * solve(*sums.split([3, 2], 1), damping=damping)).clamp(-1, 1)


def moments(slopes: Tensor, change: Tensor, trust: Tensor | None = None) -> Tensor:
    """The structure tensor's xx, xy and yy, and then each slope times the change. Each is summed over the channels."""
    dx, dy = slopes.chunk(2, 1)
    across, down = (dx, dy) if trust is None else (dx * trust, dy * trust)
    return _over_channels(torch.cat([across * dx, across * dy, down * dy, across * change, down * change], 1), 5)


def _over_channels(terms: Tensor, count: int) -> Tensor:
    return terms if int(terms.shape[1]) == count else terms.unflatten(1, (count, -1)).sum(2)


def solve(tensor: Tensor, right: Tensor, *, damping: float) -> Tensor:
    """Solves each pixel's symmetric 2×2 system."""
    (xx, xy, yy), (x, y) = tensor.chunk(3, 1), right.chunk(2, 1)
    # Written so that rounding cannot take the determinant to zero along a straight edge.
    determinant = torch.relu(xx * yy - xy * xy) + damping * (xx + yy + damping)
    return torch.cat([(yy + damping) * x - xy * y, (xx + damping) * y - xy * x], 1) / determinant


def best_of(source: Tensor, target: Tensor, bundle: Tensor, handicaps: Sequence[float] = (1,)) -> Tensor:
    """Each pixel takes whichever flow of the bundle matches best, once the errors are multiplied by the handicaps."""
    errors = gaussian(mismatch(warp(target, bundle), source), 1.4)
    weights = favouring_least(errors * per_channel(errors, *handicaps))
    return mix(bundle, weights) / weights.sum(1, keepdim=True)


def mismatch(warped: Tensor, source: Tensor) -> Tensor:
    """For each flow of a bundle that a picture was warped by, the absolute difference summed over its channels."""
    return (warped.unflatten(1, (int(source.shape[1]), -1)) - source.unsqueeze(2)).abs().sum(1)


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
