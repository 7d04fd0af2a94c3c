"""dedup=1: finds the frames that only repeat the one before, so that motion can be spread over the gap."""

from collections.abc import Callable
from fractions import Fraction
from itertools import groupby

import numpy as np
import vapoursynth as vs

from vsbin.filter.planes import read_thumbnail

# A picture that is shown for longer is a pause.
LONGEST_REPEAT = 4
CELL = 4
# Codec noise moves a cell's mean by less than these, in the worst cell and in the typical one. Motion moves it by more.
WORST_NOISE, TYPICAL_NOISE = 7 / 255, 0.9 / 255


def is_repeat(earlier: vs.VideoFrame, frame: vs.VideoFrame) -> bool:
    size = (max(frame.height // CELL, 1), max(frame.width // CELL, 1))
    change = np.abs(read_thumbnail(frame, size) - read_thumbnail(earlier, size))
    return bool(change.max() < WORST_NOISE and np.sqrt(np.mean(change[0] ** 2)) < TYPICAL_NOISE)


def distinct_pictures(shot: range, repeats_previous: Callable[[int], bool]) -> list[int]:
    """The frames of a shot that stay. All those of a pause do."""
    kept = [shot[0]]
    for are_repeats, frames in groupby(shot[1:], repeats_previous):
        run = list(frames)
        if not are_repeats or len(run) >= LONGEST_REPEAT:
            kept += run
    return kept


def position_among(pictures: list[int], moment: Fraction) -> tuple[int, Fraction]:
    """The place of the picture at or before a moment, and how far the moment stands toward the next."""
    place = max(place for place, frame in enumerate(pictures) if frame <= moment)
    if place == len(pictures) - 1:
        return place, Fraction(0)
    return place, (moment - pictures[place]) / (pictures[place + 1] - pictures[place])
