"""Optical flow with no weights: a coarse search, then Lucas-Kanade on each finer level of a pyramid."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vsbin.models.sampling import (
    combined,
    cross,
    gaussian,
    gradient,
    halve,
    resize,
    resize_flow,
    shifted,
    size_of,
    square,
    warp,
)
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# The pyramid has this many levels, and more while the shorter side of the last is above the second.
LEVELS, LONGEST_COARSEST = 5, 20
# Shifts that are tried on the last level.
SEARCHED = square(3)
# And again on a finer level, for small things and for lines of text, which look alike from afar. What is found there
# may be another period of a fine pattern, so it must match this many times as well.
SEARCHED_AGAIN, HANDICAP = 1, 1.7
# The neighbours whose flow a pixel may take, from the finest level on.
SPREADS = [[(0, 0), *cross(5)]] + [[(0, 0), *cross(8), (3, 3), (-3, 3), (3, -3), (-3, -3)]] * 2
OUTLIER_RESIDUAL = 0.06
SMOOTHNESS = 4e-5
LONGEST_STEP = 1.2


@step(reads=taps(SMALL, "luma", 0, 1), gives=("flows", "apart"), name="flow")
def flow_step(given: Given) -> Outputs:
    first, second = given(SMALL, "luma"), given(SMALL, "luma", 1)
    return {"flows": flow_both_ways(first, second), "apart": are_apart(first, second)}


def flow_both_ways(first: Tensor, second: Tensor) -> Tensor:
    """Flow between two lumas at half their size, as (batch, 4, h, w): forward, then backward."""
    details = _pyramid(torch.cat(evenly_lit(halve(first), halve(second))))
    sources = [level - 0.7 * surrounding for level, surrounding in details]
    targets = [torch.cat(source.chunk(2)[::-1]) for source in sources]
    restarts = _restarts([(level - surrounding).chunk(2) for level, surrounding in details[:3]])

    flow = _search(sources[-1], targets[-1])
    for number in reversed(range(len(sources) - 1)):
        source, target = sources[number], targets[number]
        if number < len(restarts):
            flow = _restarted(flow, restarts[number])
        flow = resize_flow(flow, size_of(source))
        # A thing that moves against its background is first seen on the coarse levels, and has far to go.
        for _ in range(2 if number > 1 else 1):
            flow = _refine(source, target, flow)
        if number == SEARCHED_AGAIN:
            rival = _refine(source, target, _restarted(_search(source, target), restarts[number]))
            flow = _best(source, target, torch.cat([flow, rival], 1), (1, HANDICAP))
        if number < len(SPREADS):
            flow = _refine(source, target, _best(source, target, _with_reverse(flow)))
            flow = _best(source, target, shifted(flow, SPREADS[number]))
    return flow.unflatten(0, (2, -1)).transpose(0, 1).flatten(1, 2)


def _pyramid(finest: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Each level, and its low frequencies. Dropping most of those makes a match blind to changes of lighting."""
    levels, smooth = [finest], [gaussian(finest, 1.0)]
    while len(levels) <= LEVELS or min(size_of(levels[-2])) > LONGEST_COARSEST:
        levels.append(halve(smooth[-1]))
        smooth.append(gaussian(levels[-1], 1.0))
    return [(level, resize(coarser, size_of(level))) for level, coarser in zip(levels, smooth[1:], strict=False)]


def _restarts(details: list[tuple[Tensor, ...]]) -> tuple[Tensor, Tensor]:
    """For the two finest levels, 1 where the search should start again from rest, to find the shortest motion.

    That is where a pattern is too fine for the coarser levels, which then lock on to any period, and where a slight
    shift explains the whole change, as it does for blinds and not for gravel in a fast pan. And where a texture does
    not change at all.
    """
    fine, middling, coarse = ((first.abs() + second.abs()) / 2 for first, second in details)
    first, second = details[0]
    change, (dx, dy) = second - first, gradient(first + second)
    terms = torch.cat([dx * dx, dx * dy, dy * dy, dx * change, dy * change, change * change, fine], 1)
    sums = gaussian(torch.cat([halve(torch.cat([halve(terms), middling], 1)), coarse], 1), 1.5)
    xx, xy, yy, right_x, right_y, energy, fine, middling, coarse = sums.chunk(9, 1)
    x, y = _solve(xx, xy, yy, right_x, right_y, damping=2e-5)
    explained = (x * right_x + y * right_y) / (energy + 1e-5)
    is_shift = ((explained - 0.6) * 5).clamp(0, 1)

    # A straight edge does not count, since it may slide along itself.
    texture = (xx * yy - xy * xy) / (xx + yy + 1e-6)
    is_still = (2 - 40 * (energy + 1e-6) / (texture.relu() + 1e-9)).clamp(0, 1)

    def unseen(finer: Tensor, coarser: Tensor) -> Tensor:
        return torch.maximum(is_still, is_shift * ((0.5 - (coarser + 0.004) / (finer + 1e-4)) * 8).clamp(0, 1))

    return unseen(fine, middling), unseen(torch.maximum(fine, middling), coarse)


def _restarted(flow: Tensor, where: Tensor) -> Tensor:
    return (flow.unflatten(0, (2, -1)) * resize(1 - where, size_of(flow))).flatten(0, 1)


def evenly_lit(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Both at the brightness and contrast halfway between theirs, so that a flash or a fade is not taken for motion."""

    def mean(values: Tensor) -> Tensor:
        return values.mean((2, 3), keepdim=True)

    # Light changes most of the picture one way. A bright thing that enters changes only a part.
    change = (second - first).detach()
    is_relit = ((mean(change / (change.abs() + 0.01)).abs() - 0.45) * 5).clamp(0, 1)
    early, late = first - mean(first), second - mean(second)
    gain = ((mean(late.abs()) + 0.01) / (mean(early.abs()) + 0.01)).sqrt().detach()
    level, exposure = (mean(first) + mean(second)) / 2, overexposure(first, second)
    first, second = (
        first + is_relit * (early * gain + level - first),
        second + is_relit * (late / gain + level - second),
    )
    return first / exposure, second / exposure


def overexposure(first: Tensor, second: Tensor) -> Tensor:
    """1 for most pictures. Float light may lie far above white, where no network has been, and is divided by this."""
    return (first.mean((2, 3), keepdim=True) + second.mean((2, 3), keepdim=True) - 1).clamp(min=1)


def are_apart(first: Tensor, second: Tensor) -> Tensor:
    """0 where both are one picture, as at the end of a shot; else 1."""
    return ((first - second).abs().amax((1, 2, 3), keepdim=True) * 1e5).clamp(max=1)


def _favouring_least(errors: Tensor) -> Tensor:
    """A weight for each channel, of no set sum. A match that is a tenth worse counts half as much."""
    return (0.01 / (errors + 1e-4)).square().square().square()


def _search(source: Tensor, target: Tensor) -> Tensor:
    """Where the picture is plain or repeats, what suits the whole of it wins, and then the shortest motion."""
    errors, shifts = (shifted(target, SEARCHED) - source).abs(), source.new_tensor(SEARCHED)
    errors = gaussian(errors, 1.8) + 0.5 * errors.mean((2, 3), keepdim=True) + 1e-3
    weights = _favouring_least(errors * (1 + 0.3 * shifts.norm(dim=1).view(-1, 1, 1)))
    return combined(weights, shifts.T) / weights.sum(1, keepdim=True)


def _with_reverse(flow: Tensor) -> Tensor:
    """A bundle of the flow and two readings of the flow the other way, which may have found what this one missed."""
    reverse = -torch.cat(flow.chunk(2)[::-1])
    return torch.cat([flow, warp(reverse, flow), warp(reverse, reverse)], 1)


def _best(source: Tensor, target: Tensor, choices: Tensor, handicaps: Sequence[float] = (1,)) -> Tensor:
    """Each pixel takes whichever flow of the bundle matches best."""
    errors = gaussian((warp(target, choices) - source).abs(), 1.4)
    weights = _favouring_least(errors * errors.new_tensor(handicaps).view(-1, 1, 1))
    return (choices.unflatten(1, (-1, 2)) * weights.unsqueeze(2)).sum(1) / weights.sum(1, keepdim=True)


def _refine(source: Tensor, target: Tensor, flow: Tensor) -> Tensor:
    warped = warp(target, flow)
    (dx, dy), residual = gradient((warped + source) / 2), warped - source
    trust = 1 / (1 + residual * residual / OUTLIER_RESIDUAL**2)
    # Each pixel's residual is carried back to zero flow, so that the window solves for one shared flow.
    x, y = flow.chunk(2, 1)
    shared = dx * x + dy * y - residual
    across, down = dx * trust, dy * trust
    sums = gaussian(torch.cat([across * dx, across * dy, down * dy, across * shared, down * shared, flow], 1), 1.4)
    xx, xy, yy, right_x, right_y, x, y = sums.chunk(7, 1)
    to_x, to_y = _solve(xx, xy, yy, right_x + SMOOTHNESS * x, right_y + SMOOTHNESS * y, damping=SMOOTHNESS)
    return torch.cat([old + (new - old).clamp(-LONGEST_STEP, LONGEST_STEP) for old, new in ((x, to_x), (y, to_y))], 1)


def rematch(first: Tensor, second: Tensor, sigma: float = 1.0, damping: float = 1e-4) -> Tensor:
    """The flow that is left between two nearly aligned pictures, at half their size."""
    change, (dx, dy) = (second - first).detach(), gradient((first + second).detach() / 2)
    sums = gaussian(halve(torch.cat([dx * dx, dx * dy, dy * dy, dx * change, dy * change], 1)), sigma)
    return torch.cat([(-0.5 * way).clamp(-1, 1) for way in _solve(*sums.chunk(5, 1), damping=damping)], 1)


def _solve(xx: Tensor, xy: Tensor, yy: Tensor, x: Tensor, y: Tensor, *, damping: float) -> tuple[Tensor, Tensor]:
    """Solves each pixel's symmetric 2×2 system."""
    # Written so that rounding cannot take the determinant to zero along a straight edge.
    determinant = torch.relu(xx * yy - xy * xy) + damping * (xx + yy + damping)
    return ((yy + damping) * x - xy * y) / determinant, ((xx + damping) * y - xy * x) / determinant
