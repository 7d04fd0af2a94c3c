"""dedup=1: finds the frames that only repeat the one before, so that motion can be spread over the gap."""

from collections.abc import Callable
from itertools import groupby

import numpy as np
import vapoursynth as vs

from vsbin.backends.base import Array
from vsbin.filter.thumbnails import read_thumbnail

# A picture that is shown for longer is a pause.
LONGEST_REPEAT = 4
CELL = 4
# Codec noise moves a cell's mean by less than these, in the worst cell and in the typical one. Motion moves it by more.
WORST_NOISE, TYPICAL_NOISE = 7 / 255, 0.9 / 255


def read_cells(frame: vs.VideoFrame) -> Array:
    return read_thumbnail(frame, (max(frame.height // CELL, 1), max(frame.width // CELL, 1)))


def is_repeat(earlier: Array, cells: Array) -> bool:
    change = np.abs(cells - earlier)
    return bool(change.max() < WORST_NOISE and np.mean(change[0] ** 2) < TYPICAL_NOISE**2)


def distinct_pictures(frames: range, repeats_previous: Callable[[int], bool]) -> list[int]:
    """The frames that stay. All those of a pause do, where enough of it lies among `frames` to tell."""
    kept = []
    for are_repeats, group in groupby(frames, repeats_previous):
        run = list(group)
        if not are_repeats or len(run) >= LONGEST_REPEAT:
            kept += run
    return kept
