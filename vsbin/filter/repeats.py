"""dedup=1: finds the frames that only repeat the one before, so that motion can be spread over the gap."""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
import vapoursynth as vs

from vsbin.backends.base import Array
from vsbin.filter.planes import alpha_of
from vsbin.filter.thumbnails import read_thumbnail

# A picture that is shown for longer is a pause.
LONGEST_REPEAT = 4
CELL = 4
# Codec noise moves a cell's mean by less than these, in the worst cell and in the typical one. Motion moves it by more.
WORST_NOISE, TYPICAL_NOISE = 7 / 255, 0.9 / 255


def read_cells(frame: vs.VideoFrame) -> list[Array]:
    """Of the colour, and of any alpha."""
    size = (max(frame.height // CELL, 1), max(frame.width // CELL, 1))
    return [read_thumbnail(each, size) for each in (frame, alpha_of(frame)) if each]


def is_repeat(earlier: Sequence[Array], cells: Sequence[Array]) -> bool:
    changes = (np.abs(now - before) for before, now in zip(earlier, cells, strict=True))
    return all(change.max() < WORST_NOISE and np.mean(change[0] ** 2) < TYPICAL_NOISE**2 for change in changes)


def distinct_pictures(frames: range, repeats_previous: Callable[[int], bool]) -> list[int]:
    """The frames that stay. All those of a pause do, where enough of it lies among `frames` to tell."""
    kept = []
    for are_repeats, group in groupby(frames, repeats_previous):
        run = list(group)
        if not are_repeats or len(run) >= LONGEST_REPEAT:
            kept += run
    return kept
