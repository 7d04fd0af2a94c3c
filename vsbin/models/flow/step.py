"""The flow between two frames, from coarse to fine.

A search on the coarsest level of a pyramid starts it, and Lucas-Kanade refines it on each finer one. That loses small
things that move far, so on a middle level each pixel may take a rival flow: the matcher's, or a second search's.
"""

import torch
from torch import Tensor, nn

from vsbin.models.flow.chain import side_by_side
from vsbin.models.flow.lucas_kanade import best_of, refined, swapped, with_reverse
from vsbin.models.flow.matcher import Matcher
from vsbin.models.flow.search import restart_masks, searched
from vsbin.models.operators.gain import evenly_lit
from vsbin.models.operators.gates import is_valid_pair
from vsbin.models.operators.sampling import cross, gaussian, halve, resize, resize_flow, shifted, size_of
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import SMALL, taps

# Level 0 has half the working size. There are this many, and more while the last's shorter side is above the second.
LEVELS, LONGEST_COARSEST = 5, 20
# The levels of each rival, and the factor on its error. On level 2 one line of text still looks like the next, so the
# matcher's is offered again. What a search finds may be another period of a fine pattern.
MATCHED, MATCHER_HANDICAP = (1, 2), 0.85
SEARCHED_AGAIN, SEARCH_HANDICAP = 1, 1.7
# With a matcher, the levels that see chroma too, and its weight beside luma.
IN_COLOUR, CHROMA_WEIGHT = (1, 2), 1.5
# The neighbours whose flow a pixel may take, from the finest level on.
PROPAGATION = [[(0, 0), *cross(5)]] + [[(0, 0), *cross(8), (3, 3), (-3, 3), (3, -3), (-3, -3)]] * 2


class OpticalFlow(nn.Module):
    def __init__(self, matcher_width: int, is_coarse: bool = False) -> None:
        """Where motion is chosen coarsely and a matcher guides it, the finest level gets one iteration and no more."""
        super().__init__()
        self.finest_propagated = int(is_coarse and matcher_width > 0)
        self.matcher = Matcher(matcher_width) if matcher_width else None

    def declare(self) -> list[Declared]:
        @step(reads=taps(SMALL, "luma chroma" if self.matcher else "luma", 0, 1), gives=("flows", "valid"))
        def flow(given: Given) -> Outputs:
            first, second = given(SMALL, "luma"), given(SMALL, "luma", 1)
            chromas = given.batch(SMALL, "chroma", 0, 1) if self.matcher else None
            return {"flows": self(first, second, chromas), "valid": is_valid_pair(first, second, chromas)}

        return [flow]

    def forward(self, first: Tensor, second: Tensor, chromas: Tensor | None = None) -> Tensor:
        """From two lumas. Only a matcher needs their chromas, as one batch."""
        lumas = torch.cat(evenly_lit(halve(first), halve(second)))
        details = _pyramid(lumas)
        sources, matched = [level - 0.7 * surrounding for level, surrounding in details], None
        restarts = restart_masks([(level - surrounding).chunk(2) for level, surrounding in details[:3]])
        if self.matcher and chromas is not None:
            chromas = resize(chromas, size_of(lumas))
            matched = self.matcher(torch.cat([lumas, chromas], 1))
            for number, (level, surrounding) in enumerate(_pyramid(chromas * CHROMA_WEIGHT)):
                if number in IN_COLOUR:
                    sources[number] = torch.cat([sources[number], level - 0.7 * surrounding], 1)

        flow = searched(sources[-1], swapped(sources[-1]))
        for number in reversed(range(len(sources) - 1)):
            source, target = sources[number], swapped(sources[number])
            if number < len(restarts):
                flow = _restarted(flow, restarts[number])
            flow = resize_flow(flow, size_of(source))
            # A thing that moves against its background is first seen on the coarse levels, and has far to go.
            for _ in range(2 if number > 1 else 1):
                flow = refined(source, target, flow)
            if matched is not None and number in MATCHED:
                rival = resize_flow(matched, size_of(flow))
                rival = _restarted(rival, restarts[number]) if number < len(restarts) else rival
                flow = _or_rival(source, target, flow, rival, MATCHER_HANDICAP)
            if matched is None and number == SEARCHED_AGAIN:
                rival = _restarted(searched(source, target), restarts[number])
                flow = _or_rival(source, target, flow, rival, SEARCH_HANDICAP)
            if self.finest_propagated <= number < len(PROPAGATION):
                flow = refined(source, target, best_of(source, target, with_reverse(flow)))
                flow = best_of(source, target, shifted(flow, PROPAGATION[number]))
        return side_by_side(flow)


def _pyramid(finest: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Each level, and its low frequencies. Dropping most of those makes a match blind to changes of lighting."""
    levels, smooth = [finest], [gaussian(finest, 1.0)]
    while len(levels) <= LEVELS or min(size_of(levels[-2])) > LONGEST_COARSEST:
        levels.append(halve(smooth[-1]))
        smooth.append(gaussian(levels[-1], 1.0))
    return [(level, resize(coarser, size_of(level))) for level, coarser in zip(levels, smooth[1:], strict=False)]


def _or_rival(source: Tensor, target: Tensor, flow: Tensor, rival: Tensor, handicap: float) -> Tensor:
    return best_of(source, target, torch.cat([flow, refined(source, target, rival)], 1), (1, handicap))


def _restarted(flow: Tensor, where: Tensor) -> Tensor:
    return (flow.unflatten(0, (2, -1)) * resize(1 - where, size_of(flow))).flatten(0, 1)
