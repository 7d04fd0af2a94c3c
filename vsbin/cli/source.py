"""Opens a video for `vsbin run`, so that the result stays in step with its audio."""

from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import vapoursynth as vs


def open_source(video: Path, work: Path, needs_constant_rate: bool) -> vs.VideoNode:
    """A variable rate gives a clip with none, since vspipe reads frames' own durations only then."""
    read = partial(vs.core.bs.VideoSource, str(video), cachemode=3, cachepath=str(work / "index"), showprogress=False)
    clip = read()
    try:
        read(timecodes=str(work / "timecodes"))
    except vs.Error:
        # A stream with no timestamps can only run at its nominal rate.
        return clip
    times = np.loadtxt(work / "timecodes", ndmin=1) / 1000
    drift = (times - times[0]) * float(clip.fps) - np.arange(len(times))
    if np.abs(drift).max() < 0.5:
        return clip

    usual = Fraction(max(np.median(np.diff(times)), 1e-3)).limit_denominator(1001)
    if needs_constant_rate:
        return read(fpsnum=usual.denominator, fpsden=usual.numerator)
    # The last frame has no duration of its own.
    timed = clip[:-1] + clip[-1].std.SetFrameProps(_DurationNum=usual.numerator, _DurationDen=usual.denominator)
    return vs.core.std.BlankClip(clip, fpsnum=0).std.FrameEval(lambda n: timed)
