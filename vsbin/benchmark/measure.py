"""Times one method at one size, from YUV 4:2:0 in to YUV out. Each measurement wants a process of its own."""

import math
import os
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import vapoursynth as vs

from vsbin.benchmark.footage import panning_clip
from vsbin.benchmark.methods import Method
from vsbin.benchmark.watched import watching
from vsbin.filter.options import REACH

# Source frames that are played before the clock starts.
LEAD = 3


@dataclass(frozen=True, kw_only=True)
class Case:
    method: Method
    size: tuple[int, int]
    frames: int
    panorama: Path  # painted beforehand, so that no launch pays for it
    cache: Path | None  # None for the user's own


@dataclass(frozen=True, kw_only=True)
class Figures:
    """Times are in seconds. What a method does not have is NaN."""

    frame: float  # for each source frame
    processor: float  # the same, of all cores together
    launch: float  # of the process, to its first new frame
    reload: float
    seek: float
    megabytes: float
    kernels: float  # for each source frame
    shutter: float  # in degrees
    shares: dict[str, float]  # of `frame`, by step


def clip_length(frames: int) -> int:
    """The timed frames pay for their look ahead, and the seek finds nothing."""
    return LEAD + frames + 3 * REACH


def launch(case: Case, launched: float) -> float:
    case.method.applied_to(_source(case)).get_frame(1)
    return time.time() - launched


def measure(case: Case, launched: float) -> Figures:
    source, factor = _source(case), case.method.factor
    with watching() as watch:
        clip = case.method.applied_to(source)
    clip.get_frame(1)
    first = time.time() - launched
    _play(clip[: factor * LEAD])
    watch.clear()
    used = time.process_time()
    playing, shutter = _play(clip[factor * LEAD : factor * (LEAD + case.frames)])
    used, seconds, kernels = time.process_time() - used, dict(watch.seconds), watch.kernels()
    seek = _play(clip[1 - factor * REACH])[0]
    megabytes = _peak_megabytes()

    del clip, watch
    reloaded = time.perf_counter()
    case.method.applied_to(source).get_frame(1)
    return Figures(
        frame=playing / case.frames,
        processor=used / case.frames,
        launch=first,
        reload=time.perf_counter() - reloaded,
        seek=seek,
        megabytes=megabytes,
        kernels=kernels / case.frames or math.nan,
        shutter=shutter,
        shares={part: spent / playing for part, spent in seconds.items()},
    )


def _source(case: Case) -> vs.VideoNode:
    if case.cache:
        os.environ["VSBIN_CACHE"] = str(case.cache)
    return panning_clip(np.load(case.panorama), case.size, clip_length(case.frames))


def _play(clip: vs.VideoNode) -> tuple[float, float]:
    """The seconds that it takes, and its mean shutter."""
    started = time.perf_counter()
    shutters = [frame.props.get("BinShutter", math.nan) for frame in clip.frames()]
    return time.perf_counter() - started, statistics.fmean(shutters)


def _peak_megabytes() -> float:
    if sys.platform == "win32":
        return math.nan
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
