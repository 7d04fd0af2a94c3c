"""All that a machine needs to make any chunk."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vsbin import Interpolate
from vsbin.jobs.reading.fields import Scan
from vsbin.jobs.reading.source import Source
from vsbin.jobs.writing.encoding import Encoding


@dataclass(frozen=True, kw_only=True)
class Job:
    source: Source
    scan: Scan
    picks: NDArray[np.int32] | None
    ratio: Fraction
    filter: dict[str, Any]  # less the rate
    encoding: Encoding
    tools: str

    def interpolated(self, source_clip: vs.VideoNode) -> vs.VideoNode:
        """The whole of it. Chunks and sections are cut afterwards, since a clip's ends count as cuts."""
        clip = pictures = self.scan.whole_pictures(source_clip)
        if (picks := self.picks) is not None:
            clip = pictures.std.BlankClip(length=len(picks)).std.FrameEval(
                lambda n: pictures[int(picks[n])], clip_src=pictures
            )
        # The schedule keeps the time, so the filter is given only the exact ratio.
        counted = clip.std.AssumeFPS(fpsnum=1, fpsden=1)
        return Interpolate(counted, fpsnum=self.ratio.numerator, fpsden=self.ratio.denominator, **self.filter)
