"""All that a machine needs to make any chunk."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import vapoursynth as vs

from vsbin import Interpolate
from vsbin.filter.props import set_duration
from vsbin.filter.timing import as_fraction
from vsbin.jobs.reading.fields import Scan
from vsbin.jobs.reading.frame_sums import FrameSums
from vsbin.jobs.reading.source import Source
from vsbin.jobs.reading.timeline import Seconds
from vsbin.jobs.schedule import Sampling
from vsbin.jobs.writing.encoding import Encoding


@dataclass(frozen=True)
class Work:
    """A job as one process runs it."""

    clip: vs.VideoNode
    encoding: Encoding
    sums: FrameSums | None  # of a script's frames


@dataclass(frozen=True, kw_only=True)
class Job:
    source: Source
    scan: Scan
    sampling: Sampling
    filter: dict[str, Any]  # less the rate
    encoding: Encoding
    tools: str

    def opened(self, source_clip: vs.VideoNode) -> Work:
        sums = None if self.source.file else FrameSums(source_clip)
        return Work(self._interpolated(sums.watched if sums else source_clip), self.encoding, sums)

    def _interpolated(self, source_clip: vs.VideoNode) -> vs.VideoNode:
        """The whole of it. Chunks and sections are cut afterwards, since a clip's ends count as cuts."""
        # The schedule keeps the time. The filter needs only the exact ratio, and durations to tell a pause by.
        clip, sampling = self.scan.whole_pictures(source_clip).std.AssumeFPS(fpsnum=1, fpsden=1), self.sampling
        if sampling.durations is not None:
            clip = clip.std.ModifyFrame(clip, partial(_lasting, sampling.durations))
        if sampling.positions is not None:
            return Interpolate(clip, times=sampling.positions.tolist(), **self.filter)
        return Interpolate(clip, fpsnum=sampling.ratio.numerator, fpsden=sampling.ratio.denominator, **self.filter)


def _lasting(durations: Seconds, n: int, f: vs.VideoFrame) -> vs.VideoFrame:
    frame = f.copy()
    set_duration(frame, as_fraction(durations[n]) or Fraction(1, 1000))
    return frame
