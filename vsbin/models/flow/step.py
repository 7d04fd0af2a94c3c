"""The flow between two frames: a search on the coarsest level of a pyramid, then Lucas-Kanade on each finer one."""

import torch
from torch import Tensor

from vsbin.models.flow.lucas_kanade import best_of, refined, swapped, with_reverse
from vsbin.models.flow.search import restart_masks, searched
from vsbin.models.operators.gain import evenly_lit
from vsbin.models.operators.sampling import cross, gaussian, halve, resize, resize_flow, shifted, size_of
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# The pyramid has this many levels, and more while the shorter side of the last is above the second.
LEVELS, LONGEST_COARSEST = 5, 20
# The search is repeated on this level, for small things and for lines of text, which look alike from afar. What is
# found there may be another period of a fine pattern, so it must match this many times as well.
SEARCHED_AGAIN, HANDICAP = 1, 1.7
# The neighbours whose flow a pixel may take, from the finest level on.
PROPAGATION = [[(0, 0), *cross(5)]] + [[(0, 0), *cross(8), (3, 3), (-3, 3), (3, -3), (-3, -3)]] * 2


@step(reads=taps(SMALL, "luma", 0, 1), gives=("flows", "valid"), name="flow")
def flow_step(given: Given) -> Outputs:
    first, second = given(SMALL, "luma"), given(SMALL, "luma", 1)
    return {"flows": flow_both_ways(first, second), "valid": is_valid_pair(first, second)}


def is_valid_pair(first: Tensor, second: Tensor) -> Tensor:
    """0 where both are one picture, as at the end of a shot; else 1."""
    return ((first - second).abs().amax((1, 2, 3), keepdim=True) * 1e5).clamp(max=1)


def flow_both_ways(first: Tensor, second: Tensor) -> Tensor:
    details = _pyramid(torch.cat(evenly_lit(halve(first), halve(second))))
    sources = [level - 0.7 * surrounding for level, surrounding in details]
    targets = [swapped(source) for source in sources]
    restarts = restart_masks([(level - surrounding).chunk(2) for level, surrounding in details[:3]])

    flow = searched(sources[-1], targets[-1])
    for number in reversed(range(len(sources) - 1)):
        source, target = sources[number], targets[number]
        if number < len(restarts):
            flow = _restarted(flow, restarts[number])
        flow = resize_flow(flow, size_of(source))
        # A thing that moves against its background is first seen on the coarse levels, and has far to go.
        for _ in range(2 if number > 1 else 1):
            flow = refined(source, target, flow)
        if number == SEARCHED_AGAIN:
            rival = refined(source, target, _restarted(searched(source, target), restarts[number]))
            flow = best_of(source, target, torch.cat([flow, rival], 1), (1, HANDICAP))
        if number < len(PROPAGATION):
            flow = refined(source, target, best_of(source, target, with_reverse(flow)))
            flow = best_of(source, target, shifted(flow, PROPAGATION[number]))
    return torch.cat(flow.chunk(2), 1)


def _pyramid(finest: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Each level, and its low frequencies. Dropping most of those makes a match blind to changes of lighting."""
    levels, smooth = [finest], [gaussian(finest, 1.0)]
    while len(levels) <= LEVELS or min(size_of(levels[-2])) > LONGEST_COARSEST:
        levels.append(halve(smooth[-1]))
        smooth.append(gaussian(levels[-1], 1.0))
    return [(level, resize(coarser, size_of(level))) for level, coarser in zip(levels, smooth[1:], strict=False)]


def _restarted(flow: Tensor, where: Tensor) -> Tensor:
    return (flow.unflatten(0, (2, -1)) * resize(1 - where, size_of(flow))).flatten(0, 1)
