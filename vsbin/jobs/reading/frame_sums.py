"""Checksums of the frames that a script gave. A script may read anything, so only its frames show a change."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import vapoursynth as vs

UNSEEN = -1


class Summary(NamedTuple):
    bounds: Sequence[int]  # where each run of frames starts and stops, by turns
    total: int


class FrameSums:
    """Notes each frame that is taken from `watched`."""

    def __init__(self, clip: vs.VideoNode) -> None:
        sums = self._sums = np.full(clip.num_frames, UNSEEN, np.int64)

        def note(n: int, f: vs.VideoFrame) -> vs.VideoFrame:
            if sums[n] == UNSEEN:
                sums[n] = frame_sum(f)
            return f

        self.watched = clip.std.ModifyFrame(clip, note)

    def summary(self) -> Summary:
        """Of all frames so far."""
        sums = self._sums.copy()
        bounds = np.flatnonzero(np.diff(sums != UNSEEN, prepend=False, append=False))
        return Summary(bounds.tolist(), zlib.crc32(sums[sums != UNSEEN].tobytes()))

    def matches(self, summary: Summary) -> bool:
        """Whether the clip still has the frames of an earlier summary. Each is rendered once at most."""
        total = 0
        for start, stop in zip(summary.bounds[::2], summary.bounds[1::2], strict=True):
            if len(unseen := start + np.flatnonzero(self._sums[start:stop] == UNSEEN)):
                for _ in self.watched[int(unseen[0]) : int(unseen[-1]) + 1].frames():
                    pass
            total = zlib.crc32(self._sums[start:stop].tobytes(), total)
        return total == summary.total


def frame_sum(frame: vs.VideoFrame) -> int:
    """With its alpha, and the other properties that VapourSynth or the filter gives a meaning."""
    names = sorted(name for name in frame.props if name.startswith(("_", "Bin")))
    values = [frame_sum(value) if isinstance(value := frame.props[name], vs.VideoFrame) else value for name in names]
    total = zlib.crc32(repr((names, values)).encode())
    for plane in frame:
        total = zlib.crc32(np.ascontiguousarray(plane), total)
    return total
