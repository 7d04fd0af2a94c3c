"""output_shutter: which part of the source an output frame is exposed to, and the pieces that this is made in."""

import math
from fractions import Fraction
from typing import NamedTuple

from vsbin.filter.timing import GREATEST_RATIO, Timing, as_fraction

# In source frames. Motion within a piece is taken to be straight.
LONGEST_PIECE = Fraction(1, 3)
# No motion is known from a shot's last frame on, so a piece's middle keeps this far before it.
MARGIN = Fraction(1, 64)


class Piece(NamedTuple):
    """Both in source frames."""

    moment: Fraction
    length: Fraction


def exposure_time(timing: Timing, n: int, angle: float) -> Fraction:
    """In source frames. With `times`, an output frame's time is the shorter step to a neighbour."""
    if timing.ratio:
        step = 1 / timing.ratio
    else:
        steps = (abs(moment - timing.moment(n)) for moment in timing.neighbours(n) if moment is not None)
        step = min(min(steps, default=Fraction(0)), Fraction(GREATEST_RATIO))
    return step * as_fraction(angle) / 360


def pieces_of(moment: Fraction, time: Fraction, first: int, last: int) -> list[Piece]:
    """Of an exposure around `moment`, in a shot that runs from frame `first` to frame `last`."""
    moment = min(moment, Fraction(last))
    start, end = max(moment - time / 2, Fraction(first)), min(moment + time / 2, Fraction(last))
    lacking = Fraction(0)
    if time <= 2:
        # A short one keeps its middle and its length, by carrying the motion on past the end of the shot.
        reach = min(moment - start, end - moment)
        start, end, lacking = moment - reach, moment + reach, time - 2 * reach
    count = max(math.ceil((end - start) / LONGEST_PIECE), 1)
    length = (end - start) / count
    middles = (start + length * (number + Fraction(1, 2)) for number in range(count))
    return [Piece(min(middle, last - MARGIN), length + lacking) for middle in middles]
